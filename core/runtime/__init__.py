"""What every part needs: errors, seeds, devices, folders and background jobs."""
