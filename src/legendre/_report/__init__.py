"""Results for people to read: numbers, tables and summaries, as text and as markup."""
