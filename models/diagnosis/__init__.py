"""What has changed in a sound, against its normal one, and what that commonly means."""
