"""What every layer uses: type aliases, the wording of messages, warnings and progress bars."""
