"""What an operator needs: backups, moving a store, and knowing how a server is doing."""
