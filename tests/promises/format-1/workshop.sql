BEGIN TRANSACTION;
CREATE TABLE attempts (id INTEGER PRIMARY KEY AUTOINCREMENT, learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, submitted REAL NOT NULL, outcome TEXT, reason TEXT NOT NULL DEFAULT '', edit TEXT NOT NULL DEFAULT '', source TEXT NOT NULL);
INSERT INTO "attempts" VALUES(1,1,'rnn-state',1001.0,'raises','It raised.','+wrong = 1','wrong = 1
');
INSERT INTO "attempts" VALUES(2,1,'rnn-state',1002.0,NULL,'','','waiting = 1
');
CREATE TABLE entries (learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, solved INTEGER NOT NULL, passed INTEGER NOT NULL, prediction INTEGER, hints INTEGER NOT NULL, draft TEXT, other_drafts TEXT NOT NULL, PRIMARY KEY (learner, lesson));
INSERT INTO "entries" VALUES(1,'rnn-state',1,1,2,1,'x = ''é''
','["older = 1\n"]');
CREATE TABLE learners (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, token_sha256 BLOB UNIQUE, joined REAL NOT NULL);
INSERT INTO "learners" VALUES(0,'Host',NULL,1000.0);
INSERT INTO "learners" VALUES(1,'Learner Ü',X'FC905D9D6BF1AB85361171CC8D17F97E74EE8D877D67A508CCC912CBCE28F8A5',1000.0);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('id','00000000');
INSERT INTO "settings" VALUES('join_code','AAAA-BBBB');
INSERT INTO "settings" VALUES('host_key','CCCC-DDDD');
INSERT INTO "settings" VALUES('host_token','the host''s cookie');
INSERT INTO "settings" VALUES('plan','{"exercises":[{"lesson":"rnn-state","hints":true,"solution":false}],"whole_course":true}');
CREATE INDEX attempts_by_learner ON attempts (learner, lesson, outcome, submitted);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('learners',1);
INSERT INTO "sqlite_sequence" VALUES('attempts',2);
COMMIT;
PRAGMA user_version = 1;
