-- name: Article :one
SELECT a.id, a.title, a.created_at, u.name AS author,
       (SELECT count(*) FROM favorites f WHERE f.article_id = @id) AS favorites
FROM articles a JOIN users u ON u.id = a.author_id
WHERE a.id = @id;

-- name: Comments :many
SELECT c.body, u.name AS author
FROM comments c JOIN users u ON u.id = c.author_id
WHERE c.article_id = $1
ORDER BY c.id;

-- name: Feed :many
SELECT a.id, a.title, u.name AS author, (mine.user_id IS NOT NULL)::bool AS favorite
FROM follows f
JOIN articles a ON a.author_id = f.author_id
JOIN users u ON u.id = a.author_id
LEFT JOIN favorites mine ON mine.article_id = a.id AND mine.user_id = @viewer
WHERE f.follower_id = @viewer
ORDER BY a.id DESC
LIMIT 10 OFFSET 10 * @page::bigint;

-- name: SignUp :one
INSERT INTO users (name) VALUES ($1) RETURNING id;

-- name: Publish :one
INSERT INTO articles (author_id, title) VALUES ($1, $2) RETURNING id;

-- name: Comment :exec
INSERT INTO comments (article_id, author_id, body) VALUES ($1, $2, $3);

-- name: Follow :exec
INSERT INTO follows (follower_id, author_id) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: Favorite :exec
INSERT INTO favorites (user_id, article_id) VALUES ($1, $2) ON CONFLICT DO NOTHING;
