"""The tray icon, the window and notifications."""
