"""Keeps a copy of books: Markdown files, with one Git repository for each book."""
