"""Internet mail, as servers send it and programs save it."""
