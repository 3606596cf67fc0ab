"""Class statistics: what they hold, how they merge, and how they are gathered from rows."""
