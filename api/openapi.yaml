openapi: 3.0.3
info:
  title: Shelflife
  version: "1"
  license: {name: MIT}
  description: |
    A product catalog whose cache never serves anything older than the last acknowledged write.

    - Every error is `application/problem+json`, and lists all the fields that are wrong.
    - But for an import's, a body is one JSON object of at most 2 MiB, whatever its `Content-Type`. Lengths count characters.
    - An unknown field or query parameter is an error. A response may gain fields, which clients should ignore.
    - Each `GET` also answers `HEAD`, and each path may end in a slash.
    - Each response has `Cache-Control: no-cache` and an `X-Request-Id`: yours, if you sent a plain one of up to 128 characters.
tags:
  - name: Products
  - name: Categories
  - name: Operations
paths:
  /products:
    get:
      tags: [Products]
      operationId: listProducts
      summary: List, search, or read several by id
      description: With `ids`, a batch through the cache, and no other parameter is allowed. Otherwise a page from the database.
      parameters:
        - name: ids
          in: query
          description: Products come back in this order, each once. Unknown ids are listed in `missing`.
          explode: false
          schema: {type: array, minItems: 1, maxItems: 100, items: {type: integer, format: int64}}
        - name: q
          in: query
          description: Words, in any order. Each must be a substring of the name or SKU, in any case and script, and with any kind of quote, dash or space. It has no wildcards. Indexed if a word has three characters.
          schema: {type: string, maxLength: 1000}
        - {name: sku, in: query, description: The whole SKU. Invisible characters and Unicode forms make no difference., schema: {type: string, maxLength: 255}}
        - {name: category, in: query, description: The whole category. It is compared as a SKU is., schema: {type: string, maxLength: 255}}
        - {name: active, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/InStock"
        - {name: min_price, in: query, description: "Inclusive, in minor units.", schema: {$ref: "#/components/schemas/Amount"}}
        - {name: max_price, in: query, description: "Inclusive, in minor units.", schema: {$ref: "#/components/schemas/Amount"}}
        - name: sort
          in: query
          description: A `-` reverses. Names sort as in a dictionary, by their first 256 characters. Ties go by id. The default is `id`.
          schema: {type: string, enum: [id, -id, name, -name, price, -price, updated_at, -updated_at]}
        - {name: limit, in: query, description: The default is 20., schema: {type: integer, minimum: 1, maximum: 100}}
        - name: cursor
          in: query
          description: The `next_cursor` of the page before. Repeat that page's other parameters with it.
          schema: {type: string}
        - $ref: "#/components/parameters/Held"
        - $ref: "#/components/parameters/CacheControl"
      responses:
        "200":
          description: A page, or with `ids` a batch.
          headers:
            ETag: {description: Only of a batch. A hash of the body., schema: {type: string}}
            Cache-Status: {$ref: "#/components/headers/CacheStatus"}
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Page"
                  - $ref: "#/components/schemas/Batch"
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/Malformed"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      tags: [Products]
      operationId: createProduct
      summary: Create a product
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ProductInput"}
            example: {sku: JUG-01, name: Stoneware jug, price_minor: 2499, currency: USD, stock: 10}
      responses:
        "201":
          description: The new product.
          headers:
            Location: {required: true, schema: {type: string, example: /products/1}}
            ETag: {$ref: "#/components/headers/ETag"}
            Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /products/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      tags: [Products]
      operationId: getProduct
      summary: Read a product, through the cache
      parameters:
        - $ref: "#/components/parameters/Held"
        - $ref: "#/components/parameters/CacheControl"
      responses:
        "200":
          description: The product.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
            Cache-Status: {$ref: "#/components/headers/CacheStatus"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/Malformed"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      tags: [Products]
      operationId: replaceProduct
      summary: Replace a product
      description: >-
        A field that is left out gets its default. The body of a GET is accepted: its timestamps are
        ignored, its `id` must be this product's, and its `version` acts like `If-Match`.
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ProductInput"}
            example: {sku: MUG-01, name: Stoneware mug, price_minor: 1399, currency: USD, stock: 10}
      responses: &changeResponses
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
    patch:
      tags: [Products]
      operationId: patchProduct
      summary: Change some fields
      description: >-
        A JSON merge patch (RFC 7396), applied inside the transaction. Null removes an attribute, or
        gives an optional field its default. `id`, `version` and timestamps are treated as in PUT.
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {type: object, description: Any fields of a product.}
            example: {price_minor: 1399, attributes: {color: null}}
      responses: *changeResponses
    delete:
      tags: [Products]
      operationId: deleteProduct
      summary: Delete a product
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "204":
          description: It is gone, and its id will not be used again.
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /products/{id}/stock-adjustments:
    parameters:
      - $ref: "#/components/parameters/ID"
    post:
      tags: [Products]
      operationId: adjustStock
      summary: Add to the stock, or take from it, atomically
      description: The product's `stock_policy` decides what happens at zero. An uncounted product is returned unchanged.
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [delta]
              additionalProperties: false
              properties:
                delta: {type: integer, format: int64, minimum: -9007199254740991, maximum: 9007199254740991}
            example: {delta: -1}
      responses: *changeResponses
  /products/by-sku/{sku}:
    parameters:
      - name: sku
        in: path
        required: true
        description: Percent-encoded, so it may hold `/`, `%` and spaces. Invisible characters and Unicode forms make no difference.
        schema: {type: string, minLength: 1, maxLength: 255, example: MUG-01}
    get:
      tags: [Products]
      operationId: getProductBySKU
      summary: Read the product that has a SKU, through the cache
      parameters:
        - $ref: "#/components/parameters/Held"
        - $ref: "#/components/parameters/CacheControl"
      responses:
        "200":
          description: The product.
          headers:
            ETag: {$ref: "#/components/headers/SKUETag"}
            Cache-Status: {$ref: "#/components/headers/CacheStatus"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/Malformed"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      tags: [Products]
      operationId: putProductBySKU
      summary: Create the product with a SKU, or replace the one that has it
      description: >-
        The body is that of a PUT by id, and may leave `sku` out. One that changes nothing keeps the version.
        `If-None-Match: *` only creates, and `If-Match: *` only replaces.
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, price_minor, currency]
              description: The fields of `ProductInput`. A `sku` must be that of the path.
            example: {name: Stoneware mug, price_minor: 1399, currency: USD, stock: 10}
      responses:
        "200":
          description: The product, replaced or found as it should be.
          headers:
            ETag: {$ref: "#/components/headers/SKUETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "201":
          description: The new product.
          headers:
            Location: {required: true, schema: {type: string, example: /products/1}}
            ETag: {$ref: "#/components/headers/SKUETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /categories:
    get:
      tags: [Categories]
      operationId: listCategories
      summary: The categories and their counts, through the cache
      description: Each category that has active products, in dictionary order. Products without a category are left out.
      parameters:
        - $ref: "#/components/parameters/Held"
        - $ref: "#/components/parameters/CacheControl"
      responses:
        "200":
          description: The categories.
          headers:
            ETag: {$ref: "#/components/headers/BodyETag"}
            Cache-Status: {$ref: "#/components/headers/CacheStatus"}
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [name, products]
                      properties:
                        name: {type: string, minLength: 1, example: kitchen}
                        products: {type: integer, format: int64, minimum: 1, description: How many are active., example: 12}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/Malformed"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /categories/{name}/products:
    get:
      tags: [Categories]
      operationId: listCategory
      summary: A page of a category's active products, through the cache
      description: >-
        The body and the cursors are those of `GET /products?category={name}&active=true`, but the page is not one snapshot.
        An unknown category has no products. Pages with `in_stock`, and those past the first 5,000 products of an order, come from the database.
      parameters:
        - {name: name, in: path, required: true, description: Percent-encoded. It is compared as a SKU is., schema: {type: string, minLength: 1, maxLength: 255, example: kitchen}}
        - {name: sort, in: query, description: A `-` reverses. The default is `id`., schema: {type: string, enum: [id, -id, name, -name, price, -price]}}
        - {name: limit, in: query, description: The default is 20., schema: {type: integer, minimum: 1, maximum: 100}}
        - {name: cursor, in: query, description: The `next_cursor` of the page before. Repeat that page's `sort` with it., schema: {type: string}}
        - $ref: "#/components/parameters/InStock"
        - $ref: "#/components/parameters/Held"
        - $ref: "#/components/parameters/CacheControl"
      responses:
        "200":
          description: The page.
          headers:
            ETag: {$ref: "#/components/headers/BodyETag"}
            Cache-Status: {$ref: "#/components/headers/CacheStatus"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/Malformed"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /stock-adjustments:
    post:
      tags: [Products]
      operationId: adjustBasket
      summary: Adjust the stock of several products, all or nothing
      description: An item that names no product, or one that another item names, is 422. A refusal changes nothing.
      security: [{token: []}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [items]
              additionalProperties: false
              properties:
                items:
                  type: array
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    description: Has either `id` or `sku`.
                    required: [delta]
                    additionalProperties: false
                    properties:
                      id: {type: integer, format: int64}
                      sku: {type: string, minLength: 1, maxLength: 255}
                      delta: {type: integer, format: int64, minimum: -9007199254740991, maximum: 9007199254740991}
            example: {items: [{id: 1, delta: -1}, {id: 2, delta: -2}]}
      responses:
        "200":
          description: The products after the change, in the order of the items.
          headers:
            Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Product"}}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /products/import:
    post:
      tags: [Products]
      operationId: importProducts
      summary: Create and update products from a file, by SKU
      description: >-
        The body is a CSV file (ours, your own, Shopify's or WooCommerce's) or NDJSON, of up to 2 GiB, whatever its
        `Content-Type`. The whole file is checked before anything changes. A field that it lacks is left alone, and a
        row that changes nothing keeps its version. A 409 with `errors` lists the rows of our own export that are older than
        their products, and nothing was imported. After any other 409, or a 503, a part may be imported: send the file again.
      security: [{token: []}]
      parameters:
        - {name: currency, in: query, description: Of the prices in rows that name none., schema: {type: string, example: USD}}
        - {name: encoding, in: query, description: "If the file is not UTF-8, and has no byte order mark.", schema: {type: string, example: windows-1252}}
        - {name: map, in: query, description: "`column=field`, as in `Artikel=sku`, repeated or with commas between.", schema: {type: string}}
        - {name: dry_run, in: query, description: "Report what would change, and change nothing.", schema: {type: boolean}}
        - {name: skip_invalid, in: query, description: "Leave out the rows that have faults, and import the rest.", schema: {type: boolean}}
        - {name: overwrite, in: query, description: Import the rows of our own export even if their products have changed since., schema: {type: boolean}}
        - {name: split_skus, in: query, description: Give each of Shopify's variants that share a SKU one of its own., schema: {type: boolean}}
      requestBody:
        required: true
        content:
          text/csv:
            schema: {type: string}
            example: "sku,name,price,currency\nJUG-01,Stoneware jug,24.99,USD\n"
          application/x-ndjson:
            schema: {type: string}
      responses:
        "200":
          description: What was done, or in a dry run what would be.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ImportReport"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Compressed"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /products/export:
    get:
      tags: [Products]
      operationId: exportProducts
      summary: The whole catalog at one moment, as a file
      description: It is streamed in order of id. If it fails on the way, the connection is cut, so that no client takes it for whole.
      security: [{token: []}]
      parameters:
        - {name: format, in: query, description: The default is `csv`., schema: {type: string, enum: [csv, ndjson]}}
      responses:
        "200":
          description: A file that an import takes back unchanged.
          content:
            text/csv: {}
            application/x-ndjson: {}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/CrossOrigin"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /healthz:
    get:
      tags: [Operations]
      operationId: getHealth
      summary: Liveness
      responses:
        "200":
          description: The process answers.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string, enum: [ok]}
  /readyz:
    get:
      tags: [Operations]
      operationId: getReadiness
      summary: Readiness, with the state of each dependency
      responses:
        "200":
          description: Ready, or degraded because Redis or the replica is down.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Readiness"}
        "503":
          description: Unready. Send this instance no traffic.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Readiness"}
  /metrics:
    get:
      tags: [Operations]
      operationId: getMetrics
      summary: Prometheus metrics
      responses:
        "200":
          description: The metrics of this instance.
          content:
            text/plain: {}
  /openapi.yaml:
    get:
      tags: [Operations]
      operationId: getSpecification
      summary: This file
      responses:
        "200":
          description: The OpenAPI description.
          content:
            application/yaml: {}
  /docs:
    get:
      tags: [Operations]
      operationId: getDocs
      summary: This file as a page, which works offline
      responses:
        "200":
          description: The page.
          content:
            text/html: {}
  /docs/{asset}:
    get:
      tags: [Operations]
      operationId: getDocsAsset
      summary: A script, style or icon of that page
      parameters:
        - {name: asset, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The file.}
        "304": {description: Your copy is current.}
        "404": {$ref: "#/components/responses/NotFound"}
  /:
    get:
      tags: [Operations]
      operationId: getRoot
      summary: Leads to /docs
      responses:
        "302":
          description: A redirect.
          headers:
            Location: {required: true, schema: {type: string, enum: [/docs]}}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The server's `API_TOKEN`. A server without one needs none.
  parameters:
    ID:
      name: id
      in: path
      required: true
      schema: {type: integer, format: int64, minimum: 0, example: 1}
    InStock:
      name: in_stock
      in: query
      description: Whether one unit can be bought. It can if `stock` is above 0, or `stock_policy` is `backorder` or `uncounted`.
      schema: {type: boolean}
    Held:
      name: If-None-Match
      in: header
      description: The ETag of a copy that you hold.
      schema: {type: string}
    IfMatch:
      name: If-Match
      in: header
      description: Write only if the product has one of these ETags. The quotes are optional. A weak tag never matches.
      schema: {type: string}
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: Write only if the product has none of these ETags. With `*`, only if it does not exist.
      schema: {type: string}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: >-
        For 24 hours after a success, the same request with the same key gets the same answer and changes
        nothing. Another request with that key is 422. A refused request does not use up its key.
      schema: {type: string, minLength: 1, maxLength: 255}
    CacheControl:
      name: Cache-Control
      in: header
      description: >-
        With `stale-if-error`, a read that would be 503 because the primary cannot be reached is answered from the cache
        or the replica, and marked `detail=unverified`. `stale-if-error=60` allows that for the first 60 seconds of an outage.
      schema: {type: string}
  headers:
    ETag:
      description: The product's version, as a strong tag.
      required: true
      schema: {type: string, pattern: '^"[1-9][0-9]*"$'}
    SKUETag:
      description: The product's version and id, since a SKU can pass to another product. `If-Match` takes it on any write to the product.
      required: true
      schema: {type: string, pattern: '^"[1-9][0-9]*--?[0-9]+"$', example: '"3-17"'}
    BodyETag:
      description: A strong tag that covers the whole body.
      required: true
      schema: {type: string}
    CacheStatus:
      description: >-
        Who answered (RFC 9211). Only with `detail=unverified` can the data be out of date.
        An answer that is made of several entries reports the one that went furthest.
      required: true
      schema:
        type: string
        pattern: '^shelflife; (hit; detail=(near|redis|unverified)|fwd=(miss|bypass)(; stored)?(; collapsed)?; detail=(redis|replica|primary|unverified))$'
        example: shelflife; hit; detail=near
    IdempotentReplayed:
      description: This is the stored answer to an earlier request with the same `Idempotency-Key`.
      schema: {type: string, enum: ["true"]}
  responses:
    Changed:
      description: The product after the change.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Product"}
    NotModified:
      description: Your copy is current.
      headers:
        ETag: {$ref: "#/components/headers/BodyETag"}
        Cache-Status: {$ref: "#/components/headers/CacheStatus"}
    Malformed:
      description: The body, a parameter or a header cannot be read.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unauthorized:
      description: The bearer token is missing or wrong.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content: *problem
    CrossOrigin:
      description: The server has no token, and a web page of another origin sent the request.
      content: *problem
    NotFound:
      description: It does not exist.
      content: *problem
    Conflict:
      description: The SKU belongs to the product in `existing_id`, the stock is short (see `available` in `errors`, or `short`), or a rule that was added to the database refuses or skips the write.
      content: *problem
    Stale:
      description: One of `If-Match`, `If-None-Match` and the body's `version` does not hold. The product, if there is one, is at `current_version`.
      headers:
        ETag: {description: "The product's, if there is one.", schema: {type: string}}
      content: *problem
    TooLarge:
      description: The body is over 2 MiB.
      content: *problem
    Compressed:
      description: The body has a `Content-Encoding`.
      content: *problem
    Invalid:
      description: Fields break the rules, or the `Idempotency-Key` was used for another request.
      content: *problem
    Unavailable:
      description: The primary is down or too slow, its schema no longer fits, the product is locked, or the server is overloaded. `detail` says so if a write may have happened.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: *problem
    Unconfirmed:
      description: The write is committed, but the primary then stopped answering, so reads may not show it yet. Send it again only with the same `Idempotency-Key` or `If-Match`.
      content: *problem
  schemas:
    Amount: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}
    ProductInput:
      type: object
      required: [sku, name, price_minor, currency]
      properties:
        id: {type: integer, format: int64, readOnly: true, example: 1}
        sku: {type: string, minLength: 1, maxLength: 255, description: "Unique, and case-sensitive. Trimmed.", example: MUG-01}
        name: {type: string, minLength: 1, maxLength: 1000, description: Trimmed., example: Stoneware mug}
        description: {type: string, maxLength: 100000, default: ""}
        category: {type: string, maxLength: 255, default: "", description: Trimmed.}
        price_minor:
          description: Whole minor units, so 19.99 USD is 1999.
          allOf: [{$ref: "#/components/schemas/Amount"}]
          example: 1299
        currency: {type: string, pattern: "^[A-Za-z]{3}$", description: An ISO 4217 code. Stored in capitals., example: USD}
        compare_at_minor:
          type: integer
          format: int64
          minimum: 0
          maximum: 9007199254740991
          nullable: true
          description: The regular price, to show beside a sale price. Null or 0 removes it, and a response leaves it out if there is none.
        stock:
          type: integer
          format: int64
          minimum: -9007199254740991
          maximum: 9007199254740991
          default: 0
          description: Below 0 only if `stock_policy` is `backorder`.
        stock_policy:
          type: string
          enum: [counted, backorder, uncounted]
          description: >-
            With `counted`, a sale needs enough stock. With `backorder`, it may take the stock below 0. With `uncounted`,
            it succeeds and leaves the stock alone. The default is `counted`, which a response leaves out.
        active: {type: boolean, default: true, description: "A filter for lists, not access control."}
        images: {type: array, maxItems: 250, default: [], description: "At most 204,800 characters in all.", items: {type: string, minLength: 1, maxLength: 2048}}
        attributes:
          type: object
          default: {}
          description: >-
            Any object of up to 65,536 characters as compact JSON, and 32 levels. It comes back
            as sent, with its key order and the spelling of its numbers, less the space between tokens.
        version: {type: integer, format: int64, minimum: 1, readOnly: true, description: Rises with every change.}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
    Product:
      allOf:
        - $ref: "#/components/schemas/ProductInput"
        - required: [id, description, category, stock, active, images, attributes, version, created_at, updated_at]
    Page:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Product"}}
        next_cursor: {type: string, nullable: true, description: Null on the last page.}
    Batch:
      type: object
      required: [items, missing]
      properties:
        items: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Product"}}
        missing: {type: array, items: {type: integer, format: int64}}
    ImportReport:
      type: object
      required: [created, updated, unchanged, skipped, format, dry_run, unused_columns, skipped_lines, notes]
      properties:
        created: {type: integer}
        updated: {type: integer}
        unchanged: {type: integer}
        skipped: {type: integer}
        format: {type: string, enum: [csv, ndjson, shopify, shopify-inventory, woocommerce]}
        dry_run: {type: boolean}
        unused_columns: {type: array, items: {type: string}}
        skipped_lines: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/LineError"}}
        notes:
          description: What you should know about rows that were imported, such as a sale that has dates.
          type: array
          maxItems: 10000
          items: {$ref: "#/components/schemas/LineError"}
        changes:
          description: Only in a dry run.
          type: array
          maxItems: 10000
          items:
            type: object
            required: [line, sku, action]
            properties:
              line: {type: integer}
              sku: {type: string}
              action: {type: string, enum: [create, update]}
              fields:
                description: Of an update. Long values are cut down to where they first differ.
                type: array
                items:
                  type: object
                  required: [field, from, to]
                  properties: {field: {type: string}, from: {type: string}, to: {type: string}}
    LineError:
      type: object
      required: [line, column, message]
      properties:
        line: {type: integer, description: "Where the row starts, from 1."}
        column: {type: string, description: "Its title in the header, or else its number. Empty if the fault is the whole line's."}
        message: {type: string}
    Readiness:
      type: object
      required: [status, dependencies]
      properties:
        status: {type: string, enum: [ready, degraded, unready]}
        dependencies:
          description: >-
            The state of `primary`, `replica`, `redis` and `lease`, and the number of `members`. While something is wrong, there are also
            `redis_problem`, `lease_problem`, `silent_members` or `unwatched_tables`.
          type: object
          additionalProperties: {type: string}
    Problem:
      type: object
      required: [type, title, status, detail, request_id]
      properties:
        type: {type: string, example: "about:blank"}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, minLength: 1}
        errors:
          type: array
          maxItems: 50
          items:
            oneOf:
              - type: object
                required: [field, message]
                properties:
                  field: {type: string, example: price_minor}
                  message: {type: string}
                  available: {type: integer, format: int64, description: "With the field `delta` in a 409, the stock that is left."}
              - $ref: "#/components/schemas/LineError"
        existing_id: {type: integer, format: int64}
        current_version: {type: integer, format: int64}
        short:
          description: Each product of a basket that is short.
          type: array
          items:
            type: object
            required: [id, sku, available]
            properties:
              id: {type: integer, format: int64}
              sku: {type: string}
              available: {type: integer, format: int64}
        committed: {type: boolean, description: "True in a 504: the write is stored, but reads may not show it yet."}
        request_id: {type: string}
