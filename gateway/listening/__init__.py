"""`stethos listen`: sources give blocks of sound, which are cut into clips, spooled on disk and sent."""
