CREATE TABLE IF NOT EXISTS shelflife_clock (
    id     tinyint PRIMARY KEY,
    name   char(36) NOT NULL,
    clock  bigint unsigned NOT NULL COMMENT 'the number of the next transaction',
    oldest bigint unsigned NOT NULL COMMENT 'the log is whole from this transaction on',
    purges bigint unsigned NOT NULL
) ENGINE = InnoDB;

INSERT IGNORE INTO shelflife_clock VALUES (1, uuid(), 1, 1, 0);

CREATE TABLE IF NOT EXISTS shelflife_log (
    txn        bigint unsigned,
    dependency bigint unsigned,
    written    datetime NOT NULL,
    PRIMARY KEY (txn, dependency)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS shelflife_members (
    name     varbinary(255) PRIMARY KEY,
    lease_ns bigint NOT NULL,
    mark     varbinary(255) NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS shelflife_era (
    place char(64) PRIMARY KEY,
    nonce bigint unsigned NOT NULL,
    began datetime(6) NOT NULL
) ENGINE = MEMORY COMMENT 'a restart empties it';
