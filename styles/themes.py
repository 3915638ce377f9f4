"""Bosal's two themes. Style sheets use only Textual's standard variables, so its own themes work too."""

from textual.theme import Theme

# Backgrounds are close to grey, and the diff's tints just strong enough, so that both survive in 256 colours.
DARK = Theme(
    name="bosal-dark",
    dark=True,
    primary="#e2a868",
    accent="#e2a868",
    secondary="#8db6dd",
    success="#93c78f",
    warning="#e3c56f",
    error="#ef8f88",
    foreground="#dedcd7",
    background="#18181a",
    surface="#222225",
    panel="#2d2d31",
    variables={
        "text": "#dedcd7",
        "text-muted": "#9a9894",
        "border": "#e2a868",
        "border-blurred": "#4a4a4f",
        "success-muted": "#1b3022",
        "error-muted": "#3c2023",
        "screen-selection-background": "#3b5069",
        "input-selection-background": "#3b5069",
    },
)

LIGHT = Theme(
    name="bosal-light",
    dark=False,
    primary="#9c5410",
    accent="#9c5410",
    secondary="#245f9c",
    success="#276b2a",
    warning="#7f6000",
    error="#b3302b",
    foreground="#28272a",
    background="#fbfbfa",
    surface="#f1f1ef",
    panel="#e7e7e4",
    variables={
        "text": "#28272a",
        "text-muted": "#666562",
        "border": "#9c5410",
        "border-blurred": "#c4c3bf",
        "success-muted": "#e0f4e0",
        "error-muted": "#fce6e4",
        "screen-selection-background": "#c3daf3",
        "input-selection-background": "#c3daf3",
    },
)

THEMES = (DARK, LIGHT)
