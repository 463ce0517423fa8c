"""The CPU backend: compiled dense layers that skip zero inputs."""
