"""The real engine on a throw-away repository, with a scripted model."""

from bosal.app.demo.stage import launch

__all__ = ["launch"]
