openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://shop.example/v1"}]
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Shop-Key}
    sudo: {type: apiKey, in: query, name: sudo}
    oauth: {type: oauth2, flows: {clientCredentials: {tokenUrl: "https://login.example/token", scopes: {}}}}
    signed: {type: apiKey, in: header, name: Authorization, x-amazon-apigateway-authtype: awsSigv4}
  responses:
    any: {description: ok, content: {application/json: {schema: {}}}}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
    name: {name: name, in: path, required: true, schema: {type: string}}
  schemas:
    Item:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string}
        price: {type: integer, nullable: true}
        pin: {type: string, format: password}
        image: {type: string, format: byte}
paths:
  /items:
    get:
      summary: List items
      tags: [items]
      parameters:
        - {name: limit, in: query, schema: {type: integer, maximum: 100}}
        - {name: q, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: access_token, in: query, schema: {type: string}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: "tags[]", in: query, schema: {type: array, items: {type: string}}}
        - {name: "page[size]", in: query, schema: {type: integer}}
        - {name: filter, in: query, style: deepObject, schema: {type: object, properties: {min: {type: integer}}}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: X-Trace, in: header, schema: {type: array, items: {type: integer}}}
        - {name: theme, in: cookie, schema: {type: string}}
      responses: {200: {$ref: "#/components/responses/any"}}
    post:
      summary: Create an item
      tags: [items]
      requestBody: &item
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}
      responses: {200: {$ref: "#/components/responses/any"}}
    delete:
      summary: Delete all items
      responses: {204: {description: gone}}
  /items/search:
    post:
      summary: Search items
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses: {200: {$ref: "#/components/responses/any"}}
  /items/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Get an item
      responses:
        200: {description: ok, content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}}
    put: {summary: Replace an item, requestBody: *item, responses: {200: {description: ok}}}
    patch:
      summary: Change an item
      requestBody:
        content:
          application/json-patch+json: {schema: {}}
          application/merge-patch+json: {schema: {}}
      responses: {200: {description: ok}}
    delete: {summary: Delete an item, responses: {204: {description: gone}}}
  /items/{id}/stock:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Set the stock
      requestBody: {required: true, content: {application/json: {schema: {type: integer, nullable: true}}}}
      responses: {200: {description: ok}}
  /items/{id}/photos:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Add photos
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [photo]
              properties:
                photo: {type: string, format: binary}
                more: {type: array, items: {type: string, format: binary}}
                thumbnail: {type: string, contentMediaType: image/png}
                rank: {type: integer}
                meta: {type: object}
      responses: {200: {description: ok}}
  /users/me:
    get: {summary: Who am I, tags: [private], responses: {200: {description: ok}}}
  /users/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    get: {summary: Get a user, responses: {200: {description: ok}}}
    put:
      summary: Rename a user
      requestBody: {content: {application/json: {schema: {type: object, properties: {name: {type: string}}}}}}
      responses: {200: {description: ok}}
  /users/{name}/ban:
    parameters: [{$ref: "#/components/parameters/name"}]
    get: {summary: Ban a user, responses: {200: {description: ok}}}
  /files/{path}:
    parameters: [{name: path, in: path, required: true, schema: {type: string}}]
    get: {summary: Download a file, responses: {200: {description: ok}}}
    put:
      summary: Upload a file
      requestBody:
        content:
          application/octet-stream: {schema: {type: string, format: binary}}
          text/plain: {schema: {type: string}}
      responses: {200: {description: ok}}
  /files/{path}/lock:
    parameters: [{name: path, in: path, required: true, schema: {type: string}}]
    get: {summary: Lock a file, responses: {200: {description: ok}}}
  /v2/{shelf}/books:
    parameters: [{name: shelf, in: path, required: true, description: "As `stores/*/shelves/*`", schema: {type: string}}]
    get: {summary: List books, responses: {200: {description: ok}}}
  /charges:
    post:
      summary: Create a charge
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding:
              metadata: {style: deepObject, explode: true}
              lines: {style: deepObject, explode: true}
            schema:
              type: object
              additionalProperties: false
              properties:
                amount: {type: integer}
                note: {type: string}
                media: {type: array, items: {type: string}}
                options: {type: object}
                metadata: {type: object, additionalProperties: {type: string}}
                lines: {type: array, items: {type: object, properties: {count: {type: integer}}}}
      responses: {200: {description: ok}}
  /tenants/{tenant}/notes:
    parameters: [{name: tenant, in: path, required: true, schema: {type: string}}]
    post:
      summary: Add a note
      parameters:
        - {name: region, in: query, required: true, schema: {type: string}}
        - {name: X-Org, in: header, required: true, schema: {type: string}}
      requestBody:
        content: {application/json: {schema: {type: object, properties: {account_id: {type: integer}}}}}
      responses: {200: {description: ok}}
  /secrets/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    put:
      summary: Store a secret
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses: {200: {description: ok}}
  /rpc:
    get:
      parameters: [{name: action, in: query, schema: {type: string}}]
      responses: {200: {description: ok}}
  /#Action=DescribeCarts:
    get: {responses: {200: {description: ok}}}
  /#Action=BundleCarts:
    get: {responses: {200: {description: ok}}}
  /signed:
    get: {security: [{signed: []}], responses: {200: {description: ok}}}
