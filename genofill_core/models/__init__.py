"""What every architecture shares: its contract, and the bins and masks that it is trained for."""
