"""What every experiment shares: settings, jobs, stored results, statistics and figures."""
