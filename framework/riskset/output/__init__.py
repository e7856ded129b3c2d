"""Results as files, pages, spreadsheets and terminal tables, in all of which users' text stays text."""
