"""Lets a service say that a collection has changed. The server's code loads only while it is on."""
