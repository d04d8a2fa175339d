BEGIN TRANSACTION;
CREATE TABLE attempts (id INTEGER PRIMARY KEY AUTOINCREMENT, learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, submitted REAL NOT NULL, outcome TEXT, reason TEXT NOT NULL DEFAULT '', edit TEXT NOT NULL DEFAULT '', source TEXT NOT NULL);
INSERT INTO "attempts" VALUES(1,1,'rnn-state',1001.0,'raises','It raised.','+wrong = 1','wrong = 1
');
INSERT INTO "attempts" VALUES(2,1,'rnn-state',1002.0,NULL,'','','waiting = 1
');
CREATE TABLE browsers (token_sha256 BLOB PRIMARY KEY, learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE);
INSERT INTO "browsers" VALUES(X'FC905D9D6BF1AB85361171CC8D17F97E74EE8D877D67A508CCC912CBCE28F8A5',1);
INSERT INTO "browsers" VALUES(X'7428D2386CCD1D3B4726F4584C0B407DAAE060BC8AEB67F6333A41707DA848D6',0);
INSERT INTO "browsers" VALUES(X'6FB646150B6862B9A3A9724A5E8941FC97F1F34953945ECA1FA247F84C632681',1);
CREATE TABLE entries (learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, solved INTEGER NOT NULL, passed INTEGER NOT NULL, prediction INTEGER, hints INTEGER NOT NULL, draft TEXT, other_drafts TEXT NOT NULL, PRIMARY KEY (learner, lesson));
INSERT INTO "entries" VALUES(1,'rnn-state',1,1,2,1,'x = ''é''
','["older = 1\n"]');
CREATE TABLE host_records (learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, vote INTEGER, hints INTEGER NOT NULL DEFAULT 0, saw_solution INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (learner, lesson));
INSERT INTO "host_records" VALUES(1,'rnn-state',2,1,1);
INSERT INTO "host_records" VALUES(3,'rnn-state',NULL,0,0);
CREATE TABLE "learners" (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, shown_name TEXT NOT NULL, resume_code TEXT UNIQUE, joined REAL NOT NULL);
INSERT INTO "learners" VALUES(0,'Host','Host',NULL,1000.0);
INSERT INTO "learners" VALUES(1,'Learner Ü','Learner Ü','EEEE-FFFF-GGGG',1000.0);
INSERT INTO "learners" VALUES(3,'Learner Ü','Learner Ü (3)','HHHH-JJJJ-KKKK',1003.0);
CREATE TABLE polls (lesson TEXT PRIMARY KEY, answer INTEGER, closed INTEGER NOT NULL DEFAULT 0, choices TEXT);
INSERT INTO "polls" VALUES('rnn-state',2,1,'["One","Two"]');
CREATE TABLE set_aside (learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE, lesson TEXT NOT NULL, field TEXT NOT NULL, choice TEXT NOT NULL, PRIMARY KEY (learner, lesson, field));
INSERT INTO "set_aside" VALUES(3,'rnn-state','vote','Gone');
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('id','00000000');
INSERT INTO "settings" VALUES('join_code','AAAA-BBBB');
INSERT INTO "settings" VALUES('host_key','CCCC-DDDD');
INSERT INTO "settings" VALUES('plan','{"exercises":[{"lesson":"rnn-state","hints":true,"solution":false}],"whole_course":true}');
INSERT INTO "settings" VALUES('lessons','/srv/lessons');
CREATE INDEX attempts_by_learner ON attempts (learner, lesson, outcome, submitted);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('attempts',2);
INSERT INTO "sqlite_sequence" VALUES('learners',3);
COMMIT;
PRAGMA user_version = 3;
