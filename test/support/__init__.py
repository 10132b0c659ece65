"""What the tests and the benchmarks share: an isolated ROS domain, the executor's process, and scripted servers."""
