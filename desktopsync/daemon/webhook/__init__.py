"""Lets Yuque say that a book has changed. The server's code loads only while it is on."""
