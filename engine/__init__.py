"""Everything in Bosal that decides or acts. Its public face is `runtime`, `views`, `config` and `records`."""

__version__ = "0.1.0"
