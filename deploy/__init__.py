"""What runs tipcast outside its own process: containers, monitoring and local servers."""
