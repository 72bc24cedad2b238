"""The project format. Migration n takes a database from format n - 1 to format n; a released one never changes."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
        "CREATE TABLE encoder (id INTEGER PRIMARY KEY CHECK (id = 1), archive BLOB NOT NULL)",
        """CREATE TABLE sources (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL,
            digest TEXT NOT NULL,
            relative_folder TEXT NOT NULL,
            absolute_folder TEXT NOT NULL
        )""",
        """CREATE TABLE items (
            row INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            source INTEGER NOT NULL REFERENCES sources,
            fingerprint BLOB NOT NULL,
            twin INTEGER NOT NULL,
            problem TEXT
        )""",
        "CREATE INDEX items_by_twin ON items (twin) WHERE twin != row",
        "CREATE INDEX items_with_problems ON items (row) WHERE problem IS NOT NULL",
        """CREATE TABLE contents (
            row INTEGER PRIMARY KEY REFERENCES items,
            cells TEXT NOT NULL,
            image_digests TEXT,
            searchable TEXT NOT NULL
        )""",
        "CREATE TABLE images (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
        """CREATE TABLE classes (
            id INTEGER PRIMARY KEY,
            task TEXT NOT NULL DEFAULT 'label',
            name TEXT NOT NULL,
            key TEXT,
            merged_into INTEGER REFERENCES classes
        )""",
        """CREATE TABLE spellings (
            task TEXT NOT NULL DEFAULT 'label',
            folded TEXT NOT NULL,
            class INTEGER NOT NULL REFERENCES classes,
            PRIMARY KEY (task, folded)
        )""",
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY,
            row INTEGER NOT NULL REFERENCES items,
            task TEXT NOT NULL DEFAULT 'label',
            labeller TEXT NOT NULL DEFAULT '',
            answer TEXT NOT NULL,
            classes TEXT NOT NULL,
            reason TEXT NOT NULL,
            undoes INTEGER REFERENCES events,
            request TEXT UNIQUE,
            time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
        )""",
        "CREATE INDEX events_by_row ON events (row, id)",
        "CREATE UNIQUE INDEX events_undone ON events (undoes) WHERE undoes IS NOT NULL",
        """CREATE TABLE offers (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            row INTEGER NOT NULL UNIQUE REFERENCES items,
            reason TEXT NOT NULL
        )""",
    ),
)
FORMAT = len(MIGRATIONS)
APPLICATION_ID = 0x4665774C  # "FewL"
