CREATE TABLE example_users (id bigint PRIMARY KEY, city text NOT NULL);
CREATE TABLE example_heartbeat (id int PRIMARY KEY, at datetime(3));
