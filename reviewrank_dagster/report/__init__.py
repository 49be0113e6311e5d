"""Charts, Markdown and the HTML pages."""
