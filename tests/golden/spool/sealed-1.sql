BEGIN TRANSACTION;
CREATE TABLE collector(name);
INSERT INTO "collector" VALUES('de52a2667669259bf53b6f1d3c47f984');
CREATE TABLE digests (piece INTEGER PRIMARY KEY, digests BLOB NOT NULL);
INSERT INTO "digests" VALUES(1,X'D707B9A0A906153F');
INSERT INTO "digests" VALUES(2,X'D707B9A0A906153F');
CREATE TABLE files (number INTEGER PRIMARY KEY, name TEXT NOT NULL, width INTEGER NOT NULL,
        metric TEXT NOT NULL, fingerprint TEXT NOT NULL, parameters TEXT NOT NULL,
        period TEXT NOT NULL);
INSERT INTO "files" VALUES(1,'af384a0f9cea59b5c44fb23da7213b8f',16,'homepage','40d7e59bafb08212e0f08c1002c3ec05','{"bits":128,"cohorts":256,"format":1,"fresh_drop":450944016,"fresh_rise":450944016,"hash_version":1,"hashes":1,"kind":"string","mechanism":"rappor","name":"homepage","permanent_drop":2147483648,"permanent_rise":77250184}','2030-01-07');
CREATE TABLE pieces (file INTEGER NOT NULL, segments TEXT NOT NULL, records BLOB NOT NULL);
INSERT INTO "pieces" VALUES(1,'{"platform": "linux"}',X'FF00000000FF00FF000000000000000000000000');
INSERT INTO "pieces" VALUES(1,'{"platform": "mac"}',X'00000000000000000000000000000000FF0F0000');
CREATE TABLE recent (period TEXT, ids BLOB);
INSERT INTO "recent" VALUES('2030-01-07',X'00112233445566778899AABBCCDDEEFF');
CREATE TABLE seen (period TEXT, id BLOB, PRIMARY KEY (period, id)) WITHOUT ROWID;
CREATE INDEX pieces_by_file ON pieces (file);
CREATE TRIGGER erase_digests AFTER DELETE ON pieces BEGIN
        DELETE FROM digests WHERE piece = old.rowid; END;
COMMIT;
PRAGMA user_version = 1;
