"""Each answer as words and tables, once, for the terminal, Markdown, pages and agents."""
