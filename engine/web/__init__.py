"""Fetching a page as Markdown."""
