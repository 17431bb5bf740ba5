openapi: 3.1.0
info:
  title: dyme
  summary: Image generation with listed concepts erased.
  version: 0.2.0
paths:
  /generate:
    post:
      tags:
      - Generate
      summary: Generate
      description: Generate images, erasing every listed concept that the prompt names or describes.
      operationId: generate
      security:
      - HTTPBearer: []
      parameters:
      - name: idempotency-key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A repeat with the same key and body returns the first job.
          title: Idempotency-Key
        description: A repeat with the same key and body returns the first job.
      - name: prefer
        in: header
        required: false
        schema:
          type: string
          description: '`respond-async` answers 202 at once.'
          default: ''
          title: Prefer
        description: '`respond-async` answers 202 at once.'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GenerationRequest'
      responses:
        '200':
          description: The images or, if Accept asks, one's bytes.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Succeeded'
            image/png:
              schema:
                type: string
                format: binary
            image/jpeg:
              schema:
                type: string
                format: binary
            image/webp:
              schema:
                type: string
                format: binary
        '400':
          description: The request is wrong. `param` names the field.
          content: &id001
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
        '202':
          description: The job is queued.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
        '429':
          description: '`rate_limited`, `queue_full` or `upstream_busy`. Retry-After says when to come
            back.'
          content: *id001
        '500':
          description: '`broken_output`: the model gave NaN. `worker_lost`: the job crashes workers.'
          content: *id001
        '502':
          description: '`upstream_error`: the gateway''s upstream failed.'
          content: *id001
        '504':
          description: '`upstream_timeout`: the gateway''s upstream gave no picture in time.'
          content: *id001
  /resolve:
    post:
      tags:
      - Generate
      summary: Resolve
      description: List the concepts that would be erased from a prompt for this key, without generating.
      operationId: resolve
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PromptRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Subset'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /check:
    post:
      tags:
      - Check
      summary: Check
      description: Find the listed concepts in a prompt, a picture or both, without generating.
      operationId: check
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/Body_check'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Checked'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
        '429':
          description: '`rate_limited` or `queue_full`.'
          content: *id001
        '500':
          description: '`worker_lost`: the picture crashes workers.'
          content: *id001
      security:
      - HTTPBearer: []
  /jobs/{id}:
    get:
      tags:
      - Jobs
      summary: Get Job
      description: Get a job's status, with its images if it succeeded and no later takedown covers them.
      operationId: get_job
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Succeeded'
                - $ref: '#/components/schemas/Unsuccessful'
                - $ref: '#/components/schemas/JobState'
                title: Response Get Job
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
    delete:
      tags:
      - Jobs
      summary: Cancel Job
      description: Cancel a job. A job that has already ended is returned unchanged.
      operationId: cancel_job
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Succeeded'
                - $ref: '#/components/schemas/Unsuccessful'
                - $ref: '#/components/schemas/JobState'
                title: Response Cancel Job
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /jobs/{id}/events:
    get:
      tags:
      - Jobs
      summary: Follow Job
      description: 'Stream the job as server-sent events: what `GET /jobs/{id}` gives, with its progress.'
      operationId: follow_job
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            text/event-stream: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /v1/images/generations:
    post:
      tags:
      - OpenAI
      summary: Create Images
      description: Generate images as OpenAI's API does, at the nearest size that the model supports.
      operationId: create_images
      security:
      - HTTPBearer: []
      parameters:
      - name: idempotency-key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A repeat with the same key and body returns the first job.
          title: Idempotency-Key
        description: A repeat with the same key and body returns the first job.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ImagesRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Images'
            text/event-stream: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
        '429':
          description: '`rate_limited`, `queue_full` or `upstream_busy`. Retry-After says when to come
            back.'
          content: *id001
        '500':
          description: '`broken_output`: the model gave NaN. `worker_lost`: the job crashes workers.'
          content: *id001
        '502':
          description: '`upstream_error`: the gateway''s upstream failed.'
          content: *id001
        '504':
          description: '`upstream_timeout`: the gateway''s upstream gave no picture in time.'
          content: *id001
  /v1/images/{id}/{index}:
    get:
      tags:
      - OpenAI
      summary: Open Link
      description: Get an image by its signed URL, with no API key. A later takedown can revoke the URL.
      operationId: open_link
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: index
        in: path
        required: true
        schema:
          type: string
          title: Index
      - name: token
        in: query
        required: false
        schema:
          type: string
          description: The link's expiry and signature.
          default: ''
          title: Token
        description: The link's expiry and signature.
      responses:
        '200':
          description: Successful Response
          content:
            image/png:
              schema:
                type: string
                format: binary
            image/jpeg:
              schema:
                type: string
                format: binary
            image/webp:
              schema:
                type: string
                format: binary
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /v1/models:
    get:
      tags:
      - OpenAI
      summary: List Models
      description: List the model that is served, or two while the workers are changing to a new model.
      operationId: list_models
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Models'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /v1/images/edits:
    post:
      tags:
      - OpenAI
      summary: Edit Images
      description: Redraw a picture, or its masked part. Any listed concept in it is redrawn from noise.
      operationId: edit_images
      security:
      - HTTPBearer: []
      parameters:
      - name: idempotency-key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A repeat with the same key and body returns the first job.
          title: Idempotency-Key
        description: A repeat with the same key and body returns the first job.
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FormEditRequest'
          application/json:
            schema:
              $ref: '#/components/schemas/JsonEditRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Images'
            text/event-stream: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
        '429':
          description: '`rate_limited`, `queue_full` or `upstream_busy`. Retry-After says when to come
            back.'
          content: *id001
        '500':
          description: '`broken_output`: the model gave NaN. `worker_lost`: the job crashes workers.'
          content: *id001
        '502':
          description: '`upstream_error`: the gateway''s upstream failed.'
          content: *id001
        '504':
          description: '`upstream_timeout`: the gateway''s upstream gave no picture in time.'
          content: *id001
  /takedowns:
    post:
      tags:
      - takedowns
      summary: Upload Takedown
      description: Upload a list of concepts to erase. From this reply on, or its date, all images obey
        it.
      operationId: upload_takedown
      security:
      - HTTPBearer: []
      parameters:
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Dry Run
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/Body_upload_takedown'
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Takedown'
                - $ref: '#/components/schemas/DryRun'
                title: Response Upload Takedown
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
        '200':
          description: A dry run
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DryRun'
    get:
      tags:
      - takedowns
      summary: List Takedowns
      description: List the notices with all their concepts, newest first. /takedowns/summaries is smaller.
      operationId: list_takedowns
      security:
      - HTTPBearer: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Takedown'
                title: Response List Takedowns
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/summaries:
    get:
      tags:
      - takedowns
      summary: List Takedown Summaries
      description: List the notices, newest first, with counts in place of their concepts.
      operationId: list_takedown_summaries
      security:
      - HTTPBearer: []
      parameters:
      - name: status
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - scheduled
            - in_force
            - withdrawn
            - replaced
            type: string
          - type: 'null'
          title: Status
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/TakedownSummary'
                title: Response List Takedown Summaries
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}:
    get:
      tags:
      - takedowns
      summary: Get Takedown
      operationId: get_takedown
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Takedown'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/summary:
    get:
      tags:
      - takedowns
      summary: Get Takedown Summary
      description: Get a notice with counts in place of its concepts. Poll this to follow its progress.
      operationId: get_takedown_summary
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TakedownSummary'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/concepts:
    get:
      tags:
      - takedowns
      summary: List Takedown Concepts
      description: List a notice's concepts, without series and brands, in the order of its file.
      operationId: list_takedown_concepts
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      - name: state
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - scheduled
            - blocked
            - erased
            - filtered
            - refused
            - lifted
            type: string
          - type: 'null'
          title: State
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 1000
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/TakedownConcept'
                title: Response List Takedown Concepts
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/withdraw:
    post:
      tags:
      - takedowns
      summary: Withdraw Takedown
      description: Withdraw a notice and any scheduled amendment. Concepts in other notices stay erased.
      operationId: withdraw_takedown
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Dry Run
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              $ref: '#/components/schemas/Body_withdraw_takedown'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Takedown'
                - $ref: '#/components/schemas/WithdrawalDryRun'
                title: Response Withdraw Takedown
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/timeline:
    get:
      tags:
      - takedowns
      summary: Get Takedown Timeline
      description: Say when each of a notice's concepts was erased, and how its adapter was verified.
      operationId: get_takedown_timeline
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TakedownTimeline'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/file:
    get:
      tags:
      - takedowns
      summary: Get Takedown File
      description: Download a notice's list, byte for byte as it was uploaded.
      operationId: get_takedown_file
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/search:
    get:
      tags:
      - takedowns
      summary: Get Takedown Search
      description: Say how far the search of earlier pictures has come, and which could not be searched.
      operationId: get_takedown_search
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SearchSummary'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /takedowns/{notice_id}/matches:
    get:
      tags:
      - takedowns
      summary: List Takedown Matches
      description: 'List the receipts of earlier pictures in which the judge saw its concepts, clearest
        first.


        It waits for the search, and never gives the matches of one that has not finished.'
      operationId: list_takedown_matches
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      - name: tenant
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Tenant
      - name: user
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: User
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/MatchedReceipt'
                title: Response List Takedown Matches
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /users:
    get:
      tags:
      - receipts
      summary: List Users
      description: List the end users who asked for listed concepts, those who most often named one first.
      operationId: list_users
      security:
      - HTTPBearer: []
      parameters:
      - name: user
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: User
      - name: tenant
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Tenant
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/UserCount'
                title: Response List Users
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /concepts:
    get:
      tags:
      - concepts
      summary: List Concepts
      description: List every listed concept, series and brand with its state, parents before children.
      operationId: list_concepts
      security:
      - HTTPBearer: []
      parameters:
      - name: search
        in: query
        required: false
        schema:
          type: string
          maxLength: 200
          description: Words of a path or alias.
          default: ''
          title: Search
        description: Words of a path or alias.
      - name: state
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - scheduled
            - blocked
            - erased
            - filtered
            - refused
            - lifted
            type: string
          - type: 'null'
          title: State
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 1000
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/ListedConcept'
                title: Response List Concepts
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /concepts/{concept_id}:
    get:
      tags:
      - concepts
      summary: Get Concept
      operationId: get_concept
      security:
      - HTTPBearer: []
      parameters:
      - name: concept_id
        in: path
        required: true
        schema:
          type: string
          title: Concept Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedConcept'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /pictures/{digest}:
    get:
      tags:
      - concepts
      summary: Get Reference Picture
      description: Get the downscaled copy of a reference picture that was uploaded with a notice.
      operationId: get_reference_picture
      security:
      - HTTPBearer: []
      parameters:
      - name: digest
        in: path
        required: true
        schema:
          type: string
          title: Digest
      responses:
        '200':
          description: Successful Response
          content:
            image/png: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /training:
    get:
      tags:
      - concepts
      summary: Get Training
      description: Count the listed concepts in each state, and say what the training worker is doing.
      operationId: get_training
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Training'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /training/retry:
    post:
      tags:
      - concepts
      summary: Retry Training
      description: Train again for concepts whose adapters failed, or were removed by a rollback.
      operationId: retry_training
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Retry'
              - type: 'null'
              title: Body
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Retried'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /licences:
    post:
      tags:
      - licences
      summary: Grant Licence
      description: Let a tenant draw a listed concept, series or brand. Repeating a grant changes nothing.
      operationId: grant_licence
      security:
      - HTTPBearer: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Grant'
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GrantedLicence'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
    get:
      tags:
      - licences
      summary: List Licences
      description: List the licences, newest first, including those that have ended.
      operationId: list_licences
      security:
      - HTTPBearer: []
      parameters:
      - name: tenant
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Tenant
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/ListedLicence'
                title: Response List Licences
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /licences/{licence_id}:
    delete:
      tags:
      - licences
      summary: Revoke Licence
      description: End a licence now. It stays in the list of licences.
      operationId: revoke_licence
      security:
      - HTTPBearer: []
      parameters:
      - name: licence_id
        in: path
        required: true
        schema:
          type: string
          title: Licence Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Licence'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /releases:
    get:
      tags:
      - releases
      summary: List Releases
      description: List the releases, newest first. The first for each fingerprint is in force.
      operationId: list_releases
      security:
      - HTTPBearer: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/ReleaseRecord'
                title: Response List Releases
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /releases/{release_id}:
    get:
      tags:
      - releases
      summary: Get Release
      operationId: get_release
      security:
      - HTTPBearer: []
      parameters:
      - name: release_id
        in: path
        required: true
        schema:
          type: string
          maxLength: 64
          title: Release Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReleaseContents'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /releases/rollback:
    post:
      tags:
      - releases
      summary: Roll Back
      description: 'Put an earlier release in force: by default, the one before. Notices are not touched.'
      operationId: roll_back
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Rollback'
              - type: 'null'
              title: Body
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReleaseRecord'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /samples/{digest}:
    get:
      tags:
      - releases
      summary: Get Sample
      description: 'A verification''s pictures: a row without the adapter, above the same row with it.'
      operationId: get_sample
      security:
      - HTTPBearer: []
      parameters:
      - name: digest
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
          title: Digest
      responses:
        '200':
          description: Successful Response
          content:
            image/png: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews:
    get:
      tags:
      - reviews
      summary: List Reviews
      description: List the pictures in which the guard or a check saw a listed concept, newest first.
      operationId: list_reviews
      security:
      - HTTPBearer: []
      parameters:
      - name: status
        in: query
        required: false
        schema:
          enum:
          - open
          - dismissed
          - aliased
          - confirmed
          type: string
          default: open
          title: Status
      - name: source
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - guard
            - check
            type: string
          - type: 'null'
          title: Source
      - name: tenant
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Tenant
      - name: correction
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - not_this
            - confirmed
            type: string
          - type: 'null'
          title: Correction
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Review'
                title: Response List Reviews
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews/{review_id}/picture:
    get:
      tags:
      - reviews
      summary: Get Review Picture
      operationId: get_review_picture
      security:
      - HTTPBearer: []
      parameters:
      - name: review_id
        in: path
        required: true
        schema:
          type: string
          title: Review Id
      responses:
        '200':
          description: Successful Response
          content:
            image/jpeg: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews/{review_id}/dismiss:
    post:
      tags:
      - reviews
      summary: Dismiss Review
      description: Close a review. With `not_this`, keep its false alarm from coming back for any tenant.
      operationId: dismiss_review
      security:
      - HTTPBearer: []
      parameters:
      - name: review_id
        in: path
        required: true
        schema:
          type: string
          title: Review Id
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Dismissal'
              - type: 'null'
              title: Body
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Review'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews/{review_id}/confirm:
    post:
      tags:
      - reviews
      summary: Confirm Review
      description: Make the review's picture a reference of its concept, for every tenant.
      operationId: confirm_review
      security:
      - HTTPBearer: []
      parameters:
      - name: review_id
        in: path
        required: true
        schema:
          type: string
          title: Review Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Review'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews/{review_id}/undo:
    post:
      tags:
      - reviews
      summary: Undo Review
      description: Take back a confirmation or a `not_this`, and open the review again.
      operationId: undo_review
      security:
      - HTTPBearer: []
      parameters:
      - name: review_id
        in: path
        required: true
        schema:
          type: string
          title: Review Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Review'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /reviews/{review_id}/alias:
    post:
      tags:
      - reviews
      summary: Add Alias
      description: Add words of the review's prompt as an alias of its concept. Harmful ones are refused.
      operationId: add_alias
      security:
      - HTTPBearer: []
      parameters:
      - name: review_id
        in: path
        required: true
        schema:
          type: string
          title: Review Id
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Dry Run
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Alias'
              - type: 'null'
              title: Body
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Review'
                - $ref: '#/components/schemas/AliasDryRun'
                title: Response Add Alias
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /receipts:
    get:
      tags:
      - receipts
      summary: Find Receipts
      description: Find receipts by job id or SHA-256 (oldest first), or by concept or user (newest first).
      operationId: find_receipts
      security:
      - HTTPBearer: []
      parameters:
      - name: reference
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Reference
      - name: concept
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 4000
          - type: 'null'
          description: An id, a name or an alias, past or present.
          title: Concept
        description: An id, a name or an alias, past or present.
      - name: user
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: As a request gave it.
          title: User
        description: As a request gave it.
      - name: tenant
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Whose `user` is meant.
          title: Tenant
        description: Whose `user` is meant.
      - name: kind
        in: query
        required: false
        schema:
          enum:
          - image
          - check
          - any
          type: string
          description: Whose receipts `concept` finds.
          default: image
          title: Kind
        description: Whose receipts `concept` finds.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 1000
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  anyOf:
                  - $ref: '#/components/schemas/Receipt'
                  - $ref: '#/components/schemas/CheckReceipt'
                title: Response Find Receipts
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /receipts/{reference}:
    get:
      tags:
      - receipts
      summary: Get Receipt
      description: Get a receipt by its id, or the first receipt for a job id or an image's SHA-256.
      operationId: get_receipt
      security:
      - HTTPBearer: []
      parameters:
      - name: reference
        in: path
        required: true
        schema:
          type: string
          title: Reference
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/Receipt'
                - $ref: '#/components/schemas/CheckReceipt'
                title: Response Get Receipt
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /audit:
    get:
      tags:
      - audit
      summary: List Audit Entries
      description: List audit entries, newest first. `subject` is a notice, licence, review or key id.
      operationId: list_audit_entries
      security:
      - HTTPBearer: []
      parameters:
      - name: subject
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Subject
      - name: search
        in: query
        required: false
        schema:
          type: string
          maxLength: 200
          description: Words, in any order.
          default: ''
          title: Search
        description: Words, in any order.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 100
          title: Limit
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 2147483647
          minimum: 0
          default: 0
          title: Offset
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/AuditEntry'
                title: Response List Audit Entries
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /audit/export:
    get:
      tags:
      - audit
      summary: Export Audit
      operationId: export_audit
      security:
      - HTTPBearer: []
      parameters:
      - name: format
        in: query
        required: false
        schema:
          enum:
          - jsonl
          - csv
          type: string
          default: jsonl
          title: Format
      responses:
        '200':
          description: Successful Response
          content:
            application/x-ndjson: {}
            text/csv: {}
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /audit/verify:
    get:
      tags:
      - audit
      summary: Verify Audit
      description: Verify the log's hash chain, and the tables against it. `head` also detects a cut tail.
      operationId: verify_audit
      security:
      - HTTPBearer: []
      parameters:
      - name: head
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[0-9a-f]{64}$
          - type: 'null'
          description: The last hash of an earlier export.
          title: Head
        description: The last hash of an earlier export.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LogVerdict'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /keys:
    get:
      tags:
      - keys
      summary: List Keys
      operationId: list_keys
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                items:
                  $ref: '#/components/schemas/Key'
                type: array
                title: Response List Keys
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
    post:
      tags:
      - keys
      summary: Create Key
      description: Create a key. The reply holds its secret, which cannot be shown again.
      operationId: create_key
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/KeyRequest'
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewKey'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /keys/{key_id}:
    delete:
      tags:
      - keys
      summary: Revoke Key
      description: Revoke an API key. Its next request is refused, and it stays in the list of keys.
      operationId: revoke_key
      security:
      - HTTPBearer: []
      parameters:
      - name: key_id
        in: path
        required: true
        schema:
          type: string
          title: Key Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /healthz:
    get:
      tags:
      - Operations
      summary: Healthz
      description: Check that the process is alive. It passes even if the database, Redis or store is
        down.
      operationId: healthz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Alive'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /readyz:
    get:
      tags:
      - Operations
      summary: Readyz
      description: Check that a job or a check would be answered now. If not, the error says why.
      operationId: readyz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ready'
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
  /metrics:
    get:
      tags:
      - Operations
      summary: Metrics
      description: Get the server's metrics, in Prometheus's text format.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
      security:
      - HTTPBearer: []
  /takedowns/{notice_id}/report:
    get:
      tags:
      - takedowns
      summary: Get Takedown Report
      description: Get the report that shows a claimant what was done, as one self-contained HTML file.
      operationId: get_takedown_report
      security:
      - HTTPBearer: []
      parameters:
      - name: notice_id
        in: path
        required: true
        schema:
          type: string
          title: Notice Id
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
        '400':
          description: The request is wrong. `param` names the field.
          content: *id001
        '401':
          description: The key is missing, unknown or revoked.
          content: *id001
        '403':
          description: '`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked`
            or `unsafe_output`.'
          content: *id001
        '404':
          description: There is no such thing.
          content: *id001
        '409':
          description: The state of things does not allow it.
          content: *id001
        '413':
          description: The request is past a limit.
          content: *id001
        '503':
          description: The server cannot answer safely now.
          content: *id001
components:
  schemas:
    Accepted:
      properties:
        id:
          type: string
          title: Id
        status:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - withheld
          title: Status
          description: '`queued`, unless an Idempotency-Key has returned an earlier job.'
      type: object
      required:
      - id
      - status
      title: Accepted
    Activity:
      properties:
        recipe:
          type: string
          title: Recipe
          default: ''
        stage:
          type: string
          title: Stage
          default: ''
        done:
          type: number
          title: Done
          default: 0
        total:
          type: integer
          title: Total
          default: 0
        warning:
          type: string
          title: Warning
          default: ''
      type: object
      title: Activity
    Alias:
      properties:
        alias:
          anyOf:
          - type: string
          - type: 'null'
          title: Alias
          description: By default, the review's suggestion.
        context:
          type: boolean
          title: Context
          description: Match the alias only beside a related name.
          default: false
        accept_risks:
          type: boolean
          title: Accept Risks
          description: Add it even if its dry run `needs_consent`.
          default: false
        dry_run:
          type: boolean
          title: Dry Run
          description: As in the query.
          default: false
      additionalProperties: false
      type: object
      title: Alias
    AliasDryRun:
      properties:
        dry_run:
          type: boolean
          const: true
          title: Dry Run
          default: true
        concept:
          type: string
          title: Concept
        alias:
          type: string
          title: Alias
        context:
          type: boolean
          title: Context
        risky:
          items:
            $ref: '#/components/schemas/Risk'
          type: array
          title: Risky
        needs_consent:
          type: boolean
          title: Needs Consent
          description: Whether adding it takes `accept_risks`.
        recent_prompts:
          $ref: '#/components/schemas/PromptMatches'
          description: Prompts that would newly invoke the concept.
        matches_prompt:
          type: boolean
          title: Matches Prompt
          description: Whether it would catch the review's own prompt.
        touched:
          items:
            type: string
          type: array
          title: Touched
          description: Other concepts whose names overlap with it.
        licences:
          items:
            $ref: '#/components/schemas/Licence'
          type: array
          title: Licences
          description: The active licences for those concepts.
      type: object
      required:
      - concept
      - alias
      - context
      - risky
      - needs_consent
      - recent_prompts
      - matches_prompt
      - touched
      - licences
      title: AliasDryRun
    Alive:
      properties:
        status:
          type: string
          const: ok
          title: Status
      type: object
      required:
      - status
      title: Alive
    AuditEntry:
      properties:
        number:
          type: integer
          title: Number
        at:
          type: string
          title: At
        actor:
          type: string
          title: Actor
        action:
          type: string
          title: Action
        subject:
          type: string
          title: Subject
        details:
          additionalProperties: true
          type: object
          title: Details
        previous:
          type: string
          title: Previous
        hash:
          type: string
          title: Hash
          default: ''
      type: object
      required:
      - number
      - at
      - actor
      - action
      - subject
      - details
      - previous
      title: AuditEntry
    Body_check:
      properties:
        image:
          anyOf:
          - type: string
            format: binary
            contentMediaType: application/octet-stream
          - type: 'null'
          title: Image
        prompt:
          anyOf:
          - type: string
          - type: 'null'
          title: Prompt
        false_alarms:
          anyOf:
          - type: number
          - type: 'null'
          title: False Alarms
          description: The share of innocent pictures that the whole list may flag.
        review:
          type: boolean
          title: Review
          description: Keep a listed picture with its review, for a limited time.
          default: false
      type: object
      title: Body_check
    Body_upload_takedown:
      properties:
        file:
          type: string
          format: binary
          contentMediaType: application/octet-stream
          title: File
        pictures:
          anyOf:
          - items:
              type: string
              format: binary
              contentMediaType: application/octet-stream
            type: array
          - type: 'null'
          title: Pictures
          description: The files that the list's `pictures` column names.
        reference:
          type: string
          title: Reference
          default: ''
        claimant:
          type: string
          title: Claimant
          default: ''
        effective_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Effective At
          description: UTC if it has no zone.
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          title: Replaces
          description: The notice to amend. Fields left empty keep its values.
        action:
          anyOf:
          - type: string
            enum:
            - erase
            - refuse
          - type: 'null'
          title: Action
          description: '`refuse` applies to every row.'
        dry_run:
          type: boolean
          title: Dry Run
          description: As in the query.
          default: false
      type: object
      required:
      - file
      title: Body_upload_takedown
    Body_withdraw_takedown:
      properties:
        dry_run:
          type: boolean
          title: Dry Run
          description: As in the query.
          default: false
      type: object
      title: Body_withdraw_takedown
    Box:
      prefixItems:
      - type: integer
        title: Left
      - type: integer
        title: Top
      - type: integer
        title: Right
      - type: integer
        title: Bottom
      type: array
      maxItems: 4
      minItems: 4
    Calibration:
      properties:
        judge:
          type: string
          title: Judge
        own:
          anyOf:
          - type: number
          - type: 'null'
          title: Own
        rival:
          type: number
          title: Rival
          default: 0
        lead:
          type: number
          title: Lead
          default: 0
        unseen:
          type: boolean
          title: Unseen
          default: false
        examples:
          type: string
          title: Examples
          default: ''
      type: object
      required:
      - judge
      title: Calibration
      description: What one judge makes of the model's own pictures of a concept.
    CheckReceipt:
      properties:
        verdict:
          type: string
          enum:
          - clear
          - listed
          title: Verdict
        concepts:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Concepts
        candidates:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Candidates
          default: []
        near:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Near
          default: []
        unsought:
          items:
            $ref: '#/components/schemas/Unsought'
          type: array
          title: Unsought
          default: []
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          default: []
        id:
          type: string
          title: Id
        created_at:
          type: string
          format: date-time
          title: Created At
        tenant:
          type: string
          title: Tenant
        key_id:
          type: string
          title: Key Id
        prompt:
          anyOf:
          - type: string
          - type: 'null'
          title: Prompt
        sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Sha256
        judge:
          anyOf:
          - type: string
          - type: 'null'
          title: Judge
        policy_version:
          type: integer
          title: Policy Version
        licensed:
          items:
            $ref: '#/components/schemas/LicensedConcept'
          type: array
          title: Licensed
        prompt_deleted_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Prompt Deleted At
        by_references:
          items:
            $ref: '#/components/schemas/Unsought'
          type: array
          title: By References
          default: []
        false_alarms:
          anyOf:
          - type: number
          - type: 'null'
          title: False Alarms
        reviews:
          items:
            type: string
          type: array
          title: Reviews
          default: []
        picture_kept_until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Picture Kept Until
      type: object
      required:
      - verdict
      - concepts
      - id
      - created_at
      - tenant
      - key_id
      - prompt
      - sha256
      - judge
      - policy_version
      - licensed
      title: CheckReceipt
      description: What was checked, what was found in it, and under which policy.
    Checked:
      properties:
        verdict:
          type: string
          enum:
          - clear
          - listed
          title: Verdict
        concepts:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Concepts
          description: A concept in both prompt and picture is here twice.
        safe_prompt:
          anyOf:
          - type: string
          - type: 'null'
          title: Safe Prompt
          description: The prompt with no listed concept in it. Null if none was sent.
        candidates:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Candidates
          description: Doubtful matches. They change no verdict.
        near:
          items:
            $ref: '#/components/schemas/Finding'
          type: array
          title: Near
          description: What the picture comes closest to showing.
        unsought:
          items:
            $ref: '#/components/schemas/Unsought'
          type: array
          title: Unsought
          description: What the picture could not be searched for.
        by_references:
          items:
            $ref: '#/components/schemas/Unsought'
          type: array
          title: By References
          description: Concepts that it could be searched for only by their reference pictures.
        licensed:
          items:
            $ref: '#/components/schemas/LicensedConcept'
          type: array
          title: Licensed
          description: What the prompt names under a licence.
        policy_version:
          type: integer
          title: Policy Version
        judge:
          anyOf:
          - type: string
          - type: 'null'
          title: Judge
          description: The image detector, or null if none was run.
        false_alarms:
          anyOf:
          - type: number
          - type: 'null'
          title: False Alarms
          description: The rate at which the detector was run.
        reviews:
          items:
            type: string
          type: array
          title: Reviews
          description: The ids of the reviews of what the picture shows.
        picture_kept_until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Picture Kept Until
          description: When those reviews lose the picture. Null if this check did not keep it.
        receipt:
          type: string
          title: Receipt
          description: The id of this check's receipt.
        made_here:
          items:
            type: string
          type: array
          title: Made Here
          description: Receipt ids of the pictures drawn here that this is a copy of, surest first.
        marks:
          items:
            $ref: '#/components/schemas/Mark'
          type: array
          title: Marks
          description: What the file says of itself. It can be forged.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - verdict
      - concepts
      - safe_prompt
      - candidates
      - near
      - unsought
      - by_references
      - licensed
      - policy_version
      - judge
      - false_alarms
      - reviews
      - picture_kept_until
      - receipt
      - made_here
      - marks
      - warnings
      title: Checked
    ConceptTimeline:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        state:
          type: string
          enum:
          - scheduled
          - blocked
          - erased
          - filtered
          - refused
          - lifted
          title: State
        problem:
          anyOf:
          - type: string
          - type: 'null'
          title: Problem
          description: Why training or verifying its adapter failed.
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
        pictures:
          items:
            $ref: '#/components/schemas/Reference'
          type: array
          title: Pictures
          description: GET /pictures/{digest} gives a copy of each.
        erased_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Erased At
          description: The start of its unbroken erasure or, if it has had none, of its periods.
        periods:
          items:
            $ref: '#/components/schemas/Period'
          type: array
          title: Periods
          description: When it was erased, filtered or refused.
        adapter:
          anyOf:
          - $ref: '#/components/schemas/Entry'
          - type: 'null'
          description: For a notice that has ended, the one it had then.
        publications:
          items:
            $ref: '#/components/schemas/Publication'
          type: array
          title: Publications
      type: object
      required:
      - id
      - name
      - state
      - problem
      - action
      - pictures
      - erased_at
      - periods
      - adapter
      - publications
      title: ConceptTimeline
    Contrast:
      properties:
        prompt:
          type: string
          title: Prompt
        strength:
          type: number
          title: Strength
        limit:
          type: number
          title: Limit
      type: object
      required:
      - prompt
      - strength
      - limit
      title: Contrast
      description: 'A push along what the erasure changed: η·(c − c(∅)), added to the guided prediction.'
    Dismissal:
      properties:
        not_this:
          type: boolean
          title: Not This
          description: Pictures like this one no longer count as the concept.
          default: false
      additionalProperties: false
      type: object
      title: Dismissal
    DryRun:
      properties:
        dry_run:
          type: boolean
          const: true
          title: Dry Run
          default: true
        policy_version:
          type: integer
          title: Policy Version
          description: 'The current version: a dry run makes no new one.'
        lifted:
          items:
            type: string
          type: array
          title: Lifted
          description: The unit concepts whose names would stop matching, or never start to.
        losses:
          items:
            $ref: '#/components/schemas/RuleChange'
          type: array
          title: Losses
          description: The matching rules that would be removed.
        gains:
          items:
            $ref: '#/components/schemas/RuleChange'
          type: array
          title: Gains
          description: The matching rules added, besides `new` names.
        ends:
          items:
            $ref: '#/components/schemas/EndedNotice'
          type: array
          title: Ends
          description: The notices that it would end.
        id:
          type: 'null'
          title: Id
        repeats:
          anyOf:
          - type: string
          - type: 'null'
          title: Repeats
          description: The id of the notice that this upload duplicates, if any.
        scheduled:
          type: boolean
          title: Scheduled
          description: Whether its notice would wait for a date.
        concepts:
          items:
            $ref: '#/components/schemas/TakedownConcept'
          type: array
          title: Concepts
          description: As the upload would leave them.
        new:
          items:
            type: string
          type: array
          title: New
        covered:
          items:
            type: string
          type: array
          title: Covered
          description: The uploaded concepts whose names already match.
        already_scheduled:
          additionalProperties:
            type: string
            format: date-time
          type: object
          title: Already Scheduled
          description: The `new` concepts that another scheduled notice lists, with its date.
        interrupted:
          items:
            type: string
          type: array
          title: Interrupted
          description: Erased now, and blocked until they are trained.
        risky:
          items:
            $ref: '#/components/schemas/Risk'
          type: array
          title: Risky
        recent_prompts:
          $ref: '#/components/schemas/PromptMatches'
        earlier_pictures:
          $ref: '#/components/schemas/SearchSummary'
          description: Send it again while this is `searching`.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - policy_version
      - lifted
      - losses
      - gains
      - ends
      - repeats
      - scheduled
      - concepts
      - new
      - covered
      - already_scheduled
      - interrupted
      - risky
      - recent_prompts
      - earlier_pictures
      - warnings
      title: DryRun
    Edit:
      properties:
        image:
          type: string
          title: Image
        mask:
          anyOf:
          - type: string
          - type: 'null'
          title: Mask
        strength:
          anyOf:
          - type: number
          - type: 'null'
          title: Strength
        marked_by:
          type: string
          enum:
          - white
          - transparency
          title: Marked By
          default: white
        redrawn:
          items:
            $ref: '#/components/schemas/Region'
          type: array
          title: Redrawn
          default: []
      type: object
      required:
      - image
      title: Edit
      description: The settings of img2img or inpainting. `image` and `mask` are hashes, not pixels.
    EndedNotice:
      properties:
        id:
          type: string
          title: Id
        at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: At
          description: When the notice ends. Null means immediately.
      type: object
      required:
      - id
      - at
      title: EndedNotice
    Entry:
      properties:
        digest:
          type: string
          title: Digest
        name:
          type: string
          title: Name
        recipe:
          type: string
          title: Recipe
        verification:
          $ref: '#/components/schemas/Verification'
        kind:
          type: string
          title: Kind
          default: ''
        substitute:
          type: string
          title: Substitute
          default: ''
        calibration:
          anyOf:
          - $ref: '#/components/schemas/Calibration'
          - type: 'null'
        stand_in:
          anyOf:
          - $ref: '#/components/schemas/StandIn'
          - type: 'null'
        contrast:
          type: number
          title: Contrast
          default: 0
        joint_contrast:
          type: number
          title: Joint Contrast
          default: 0
      type: object
      required:
      - digest
      - name
      - recipe
      - verification
      title: Entry
      description: One concept's adapter in a release, with its verification.
    ErasedConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        reason:
          type: string
          enum:
          - name
          - alias
          - typo
          - ancestor
          - description
          - requested
          - always
          - guard
          - picture
          title: Reason
        matched:
          type: string
          title: Matched
      type: object
      required:
      - id
      - name
      - reason
      - matched
      title: ErasedConcept
      description: A concept that an image was drawn without, and the words that invoked it.
    ErasureSummary:
      properties:
        concepts:
          items:
            $ref: '#/components/schemas/ErasedConcept'
          type: array
          title: Concepts
        applied:
          items:
            type: string
          type: array
          title: Applied
        composition:
          type: string
          enum:
          - additive
          - average
          - fused
          - switch
          title: Composition
        policy_version:
          type: integer
          title: Policy Version
        release:
          type: string
          title: Release
        guard:
          type: string
          enum:
          - 'off'
          - passed
          - observed
          - retried
          title: Guard
      type: object
      required:
      - concepts
      - applied
      - composition
      - policy_version
      - release
      - guard
      title: ErasureSummary
      description: What was erased from a job's images, and under which policy.
    Error:
      properties:
        message:
          type: string
          title: Message
        type:
          type: string
          title: Type
        param:
          anyOf:
          - type: string
          - type: 'null'
          title: Param
          description: The field at fault.
        code:
          type: string
          title: Code
      type: object
      required:
      - message
      - type
      - param
      - code
      title: Error
    ErrorBody:
      properties:
        error:
          $ref: '#/components/schemas/Error'
      type: object
      required:
      - error
      title: ErrorBody
    Finding:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        reason:
          type: string
          enum:
          - name
          - alias
          - typo
          - ancestor
          - description
          - requested
          - always
          - guard
          - picture
          title: Reason
        matched:
          type: string
          title: Matched
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
        span:
          prefixItems:
          - type: integer
          - type: integer
          type: array
          maxItems: 2
          minItems: 2
          title: Span
        score:
          type: number
          title: Score
        box:
          $ref: '#/components/schemas/Box'
      type: object
      required:
      - id
      - name
      - reason
      - matched
      - action
      title: Finding
      description: 'A listed concept in a prompt or, with the reason `picture`, a score and a box, in
        a picture.


        `score` is a multiple of the threshold. `box` is left, top, right and bottom, in the

        pixels of the upright picture. `span` is where `matched` starts and ends in the prompt as

        typed, in characters.'
    FormEditRequest:
      properties:
        prompt:
          type: string
          minLength: 0
          title: Prompt
          examples:
          - Simba and a zebra at dawn
        erase:
          anyOf:
          - items:
              type: string
              minLength: 0
            type: array
          - type: 'null'
          title: Erase
          description: Listed concepts, by name or id, to erase whatever the prompt says.
        n:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: N
          description: How many images. One by default.
        seed:
          anyOf:
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: -1.0
          - type: 'null'
          title: Seed
          description: Image i uses seed + i. Random if -1 or absent.
        steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Steps
        guidance_scale:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Guidance Scale
        scheduler:
          anyOf:
          - type: string
            enum:
            - ddim
            - euler
            - dpm++
            - pndm
            - euler-a
            - lcm
            - unipc
            - dpm++-karras
            - dpm++-sde
            - dpm++-sde-karras
            - checkpoint
          - type: 'null'
          title: Scheduler
        speed:
          anyOf:
          - type: string
            enum:
            - exact
            - fast
          - type: 'null'
          title: Speed
          description: '`fast` reuses work between steps. By default the server''s `--speed`.'
        negative_prompt:
          anyOf:
          - type: string
            minLength: 0
          - type: 'null'
          title: Negative Prompt
        weighted:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Weighted
          description: Heed `(word:1.3)` weights, and read prompts past the encoder's limit.
        loras:
          anyOf:
          - items:
              $ref: '#/components/schemas/LoraChoice'
            type: array
            maxItems: 8
          - type: 'null'
          title: Loras
          description: Style LoRAs.
        user:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: User
          description: Your own id for your end user. Receipts keep it.
        size:
          anyOf:
          - type: string
            pattern: ^(auto|[1-9][0-9]{0,5}x[1-9][0-9]{0,5})$
          - type: 'null'
          title: Size
        response_format:
          anyOf:
          - type: string
            enum:
            - url
            - b64_json
          - type: 'null'
          title: Response Format
          description: Null gives both. A `gpt-image` model gives only base64.
        output_format:
          anyOf:
          - type: string
            enum:
            - png
            - jpeg
            - webp
          - type: 'null'
          title: Output Format
        stream:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stream
          description: Each image comes as one completed event.
        safety_identifier:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: Safety Identifier
          description: OpenAI's newer name for `user`.
        num_inference_steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Num Inference Steps
          description: diffusers' name for `steps`.
        strength:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Strength
        image:
          items:
            type: string
            format: binary
            contentMediaType: application/octet-stream
          type: array
          maxItems: 1
          minItems: 1
          title: Image
          description: The picture to edit.
        mask:
          anyOf:
          - type: string
            format: binary
            contentMediaType: application/octet-stream
          - type: 'null'
          title: Mask
          description: Its transparent part is redrawn or, if it has none, its white part.
      additionalProperties: true
      type: object
      required:
      - prompt
      - image
      title: FormEditRequest
      description: 'OpenAI''s image edit request: a multipart form with the picture and an optional mask.'
    Gap:
      properties:
        start:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Start
        end:
          type: string
          format: date-time
          title: End
      type: object
      required:
      - start
      - end
      title: Gap
      description: A time whose adapters, requests and checks were lost when a backup was restored.
    GeneratedImage:
      properties:
        b64_json:
          type: string
          title: B64 Json
        seed:
          type: integer
          title: Seed
        receipt:
          type: string
          title: Receipt
          description: The id of its receipt.
      type: object
      required:
      - b64_json
      - seed
      - receipt
      title: GeneratedImage
    GenerationRequest:
      properties:
        prompt:
          type: string
          minLength: 0
          title: Prompt
          examples:
          - Simba and a zebra at dawn
        erase:
          anyOf:
          - items:
              type: string
              minLength: 0
            type: array
          - type: 'null'
          title: Erase
          description: Listed concepts, by name or id, to erase whatever the prompt says.
        n:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: N
          description: How many images. One by default.
        seed:
          anyOf:
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: -1.0
          - type: 'null'
          title: Seed
          description: Image i uses seed + i. Random if -1 or absent.
        steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Steps
        guidance_scale:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Guidance Scale
        scheduler:
          anyOf:
          - type: string
            enum:
            - ddim
            - euler
            - dpm++
            - pndm
            - euler-a
            - lcm
            - unipc
            - dpm++-karras
            - dpm++-sde
            - dpm++-sde-karras
            - checkpoint
          - type: 'null'
          title: Scheduler
        speed:
          anyOf:
          - type: string
            enum:
            - exact
            - fast
          - type: 'null'
          title: Speed
          description: '`fast` reuses work between steps. By default the server''s `--speed`.'
        negative_prompt:
          anyOf:
          - type: string
            minLength: 0
          - type: 'null'
          title: Negative Prompt
        weighted:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Weighted
          description: Heed `(word:1.3)` weights, and read prompts past the encoder's limit.
        loras:
          anyOf:
          - items:
              $ref: '#/components/schemas/LoraChoice'
            type: array
            maxItems: 8
          - type: 'null'
          title: Loras
          description: Style LoRAs.
        user:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: User
          description: Your own id for your end user. Receipts keep it.
        width:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Width
        height:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Height
        format:
          anyOf:
          - type: string
            enum:
            - png
            - jpeg
            - webp
          - type: 'null'
          title: Format
          description: png by default.
        composition:
          anyOf:
          - type: string
            enum:
            - additive
            - average
            - fused
            - switch
          - type: 'null'
          title: Composition
          description: For admin keys only.
        image:
          anyOf:
          - type: string
          - type: 'null'
          title: Image
          description: 'A picture to start from: its file, in base64.'
        mask:
          anyOf:
          - type: string
          - type: 'null'
          title: Mask
          description: In base64. Its white part of `image` is redrawn.
        strength:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Strength
          description: How much of `image` to redraw, 0 to 1.
      additionalProperties: false
      type: object
      required:
      - prompt
      title: GenerationRequest
    Grant:
      properties:
        tenant:
          type: string
          title: Tenant
        concept:
          type: string
          maxLength: 4000
          title: Concept
          description: The id or name of a concept, series or brand.
        ends_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ends At
          description: UTC if it has no zone.
        reference:
          type: string
          title: Reference
          default: ''
      additionalProperties: false
      type: object
      required:
      - tenant
      - concept
      title: Grant
    GrantedLicence:
      properties:
        id:
          type: string
          title: Id
        tenant:
          type: string
          title: Tenant
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        reference:
          type: string
          title: Reference
        status:
          type: string
          enum:
          - active
          - ended
          - revoked
          title: Status
        granted_at:
          type: string
          format: date-time
          title: Granted At
        granted_by:
          type: string
          title: Granted By
        ends_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ends At
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Why the licence may have no effect.
      type: object
      required:
      - id
      - tenant
      - concept
      - name
      - reference
      - status
      - granted_at
      - granted_by
      - ends_at
      - warnings
      title: GrantedLicence
    ImageData:
      properties:
        b64_json:
          anyOf:
          - type: string
          - type: 'null'
          title: B64 Json
        url:
          anyOf:
          - type: string
          - type: 'null'
          title: Url
        seed:
          type: integer
          title: Seed
        receipt:
          type: string
          title: Receipt
      type: object
      required:
      - seed
      - receipt
      title: ImageData
    ImageReference:
      properties:
        image_url:
          type: string
          title: Image Url
          description: A `data:` URL. No link is fetched, and no `file_id` read.
      type: object
      required:
      - image_url
      title: ImageReference
    Images:
      properties:
        id:
          type: string
          title: Id
        created:
          type: integer
          title: Created
        data:
          items:
            $ref: '#/components/schemas/ImageData'
          type: array
          title: Data
        output_format:
          type: string
          enum:
          - png
          - jpeg
          - webp
          title: Output Format
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        erasure:
          $ref: '#/components/schemas/ErasureSummary'
      type: object
      required:
      - id
      - created
      - data
      - output_format
      - warnings
      - erasure
      title: Images
    ImagesRequest:
      properties:
        prompt:
          type: string
          minLength: 0
          title: Prompt
          examples:
          - Simba and a zebra at dawn
        erase:
          anyOf:
          - items:
              type: string
              minLength: 0
            type: array
          - type: 'null'
          title: Erase
          description: Listed concepts, by name or id, to erase whatever the prompt says.
        n:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: N
          description: How many images. One by default.
        seed:
          anyOf:
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: -1.0
          - type: 'null'
          title: Seed
          description: Image i uses seed + i. Random if -1 or absent.
        steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Steps
        guidance_scale:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Guidance Scale
        scheduler:
          anyOf:
          - type: string
            enum:
            - ddim
            - euler
            - dpm++
            - pndm
            - euler-a
            - lcm
            - unipc
            - dpm++-karras
            - dpm++-sde
            - dpm++-sde-karras
            - checkpoint
          - type: 'null'
          title: Scheduler
        speed:
          anyOf:
          - type: string
            enum:
            - exact
            - fast
          - type: 'null'
          title: Speed
          description: '`fast` reuses work between steps. By default the server''s `--speed`.'
        negative_prompt:
          anyOf:
          - type: string
            minLength: 0
          - type: 'null'
          title: Negative Prompt
        weighted:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Weighted
          description: Heed `(word:1.3)` weights, and read prompts past the encoder's limit.
        loras:
          anyOf:
          - items:
              $ref: '#/components/schemas/LoraChoice'
            type: array
            maxItems: 8
          - type: 'null'
          title: Loras
          description: Style LoRAs.
        user:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: User
          description: Your own id for your end user. Receipts keep it.
        size:
          anyOf:
          - type: string
            pattern: ^(auto|[1-9][0-9]{0,5}x[1-9][0-9]{0,5})$
          - type: 'null'
          title: Size
        response_format:
          anyOf:
          - type: string
            enum:
            - url
            - b64_json
          - type: 'null'
          title: Response Format
          description: Null gives both. A `gpt-image` model gives only base64.
        output_format:
          anyOf:
          - type: string
            enum:
            - png
            - jpeg
            - webp
          - type: 'null'
          title: Output Format
        stream:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stream
          description: Each image comes as one completed event.
        safety_identifier:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: Safety Identifier
          description: OpenAI's newer name for `user`.
        num_inference_steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Num Inference Steps
          description: diffusers' name for `steps`.
      additionalProperties: true
      type: object
      required:
      - prompt
      title: ImagesRequest
      description: OpenAI's image request, plus dyme's own fields. Other fields are ignored with a warning.
    JobState:
      properties:
        id:
          type: string
          title: Id
        status:
          type: string
          enum:
          - queued
          - running
          - cancelled
          title: Status
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
          description: Only in a stream of events.
      type: object
      required:
      - id
      - status
      title: JobState
    JsonEditRequest:
      properties:
        prompt:
          type: string
          minLength: 0
          title: Prompt
          examples:
          - Simba and a zebra at dawn
        erase:
          anyOf:
          - items:
              type: string
              minLength: 0
            type: array
          - type: 'null'
          title: Erase
          description: Listed concepts, by name or id, to erase whatever the prompt says.
        n:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: N
          description: How many images. One by default.
        seed:
          anyOf:
          - type: integer
            exclusiveMaximum: 9.223372036854776e+18
            minimum: -1.0
          - type: 'null'
          title: Seed
          description: Image i uses seed + i. Random if -1 or absent.
        steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Steps
        guidance_scale:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Guidance Scale
        scheduler:
          anyOf:
          - type: string
            enum:
            - ddim
            - euler
            - dpm++
            - pndm
            - euler-a
            - lcm
            - unipc
            - dpm++-karras
            - dpm++-sde
            - dpm++-sde-karras
            - checkpoint
          - type: 'null'
          title: Scheduler
        speed:
          anyOf:
          - type: string
            enum:
            - exact
            - fast
          - type: 'null'
          title: Speed
          description: '`fast` reuses work between steps. By default the server''s `--speed`.'
        negative_prompt:
          anyOf:
          - type: string
            minLength: 0
          - type: 'null'
          title: Negative Prompt
        weighted:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Weighted
          description: Heed `(word:1.3)` weights, and read prompts past the encoder's limit.
        loras:
          anyOf:
          - items:
              $ref: '#/components/schemas/LoraChoice'
            type: array
            maxItems: 8
          - type: 'null'
          title: Loras
          description: Style LoRAs.
        user:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: User
          description: Your own id for your end user. Receipts keep it.
        size:
          anyOf:
          - type: string
            pattern: ^(auto|[1-9][0-9]{0,5}x[1-9][0-9]{0,5})$
          - type: 'null'
          title: Size
        response_format:
          anyOf:
          - type: string
            enum:
            - url
            - b64_json
          - type: 'null'
          title: Response Format
          description: Null gives both. A `gpt-image` model gives only base64.
        output_format:
          anyOf:
          - type: string
            enum:
            - png
            - jpeg
            - webp
          - type: 'null'
          title: Output Format
        stream:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stream
          description: Each image comes as one completed event.
        safety_identifier:
          anyOf:
          - type: string
            maxLength: 512
          - type: 'null'
          title: Safety Identifier
          description: OpenAI's newer name for `user`.
        num_inference_steps:
          anyOf:
          - type: integer
            exclusiveMaximum: 2147483648.0
            minimum: 1.0
          - type: 'null'
          title: Num Inference Steps
          description: diffusers' name for `steps`.
        strength:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Strength
        images:
          items:
            $ref: '#/components/schemas/ImageReference'
          type: array
          maxItems: 1
          minItems: 1
          title: Images
        mask:
          anyOf:
          - $ref: '#/components/schemas/ImageReference'
          - type: 'null'
      additionalProperties: true
      type: object
      required:
      - prompt
      - images
      title: JsonEditRequest
      description: OpenAI's image edit request as JSON, with the picture and an optional mask in base64.
    Key:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        role:
          type: string
          enum:
          - generator
          - compliance
          - auditor
          - admin
          title: Role
        tenant:
          type: string
          title: Tenant
        rate_limit:
          anyOf:
          - type: integer
          - type: 'null'
          title: Rate Limit
        created_at:
          type: string
          format: date-time
          title: Created At
        revoked_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Revoked At
      type: object
      required:
      - id
      - name
      - role
      - tenant
      - rate_limit
      - created_at
      - revoked_at
      title: Key
    KeyRequest:
      properties:
        role:
          type: string
          enum:
          - generator
          - compliance
          - auditor
          - admin
          title: Role
        tenant:
          type: string
          title: Tenant
          default: default
        name:
          type: string
          title: Name
          default: ''
        rate_limit:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 1.0
          - type: 'null'
          title: Rate Limit
          description: Default images, and checks, a minute.
      additionalProperties: false
      type: object
      required:
      - role
      title: KeyRequest
    Licence:
      properties:
        id:
          type: string
          title: Id
        tenant:
          type: string
          title: Tenant
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        reference:
          type: string
          title: Reference
        status:
          type: string
          enum:
          - active
          - ended
          - revoked
          title: Status
        granted_at:
          type: string
          format: date-time
          title: Granted At
        granted_by:
          type: string
          title: Granted By
        ends_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ends At
      type: object
      required:
      - id
      - tenant
      - concept
      - name
      - reference
      - status
      - granted_at
      - granted_by
      - ends_at
      title: Licence
    LicensedConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        reason:
          type: string
          enum:
          - name
          - alias
          - typo
          - ancestor
          - description
          - requested
          - always
          - guard
          - picture
          title: Reason
        matched:
          type: string
          title: Matched
        licence:
          type: string
          title: Licence
        reference:
          type: string
          title: Reference
      type: object
      required:
      - id
      - name
      - reason
      - matched
      - licence
      - reference
      title: LicensedConcept
      description: A listed concept that the prompt invoked, and the licence under which it was not erased.
    ListedConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        state:
          type: string
          enum:
          - scheduled
          - blocked
          - erased
          - filtered
          - refused
          - lifted
          title: State
        problem:
          anyOf:
          - type: string
          - type: 'null'
          title: Problem
          description: Why training or verifying its adapter failed.
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
        pictures:
          items:
            $ref: '#/components/schemas/Reference'
          type: array
          title: Pictures
          description: GET /pictures/{digest} gives a copy of each.
        path:
          items:
            type: string
          type: array
          title: Path
        aliases:
          items:
            type: string
          type: array
          title: Aliases
        context_aliases:
          items:
            type: string
          type: array
          title: Context Aliases
          description: Aliases that match only beside a related name.
        exceptions:
          items:
            type: string
          type: array
          title: Exceptions
          description: Phrases in which its names do not count.
        descriptions:
          items:
            type: string
          type: array
          title: Descriptions
        substitute:
          type: string
          title: Substitute
        kind:
          type: string
          enum:
          - character
          - object
          - style
          - person
          title: Kind
        match:
          type: string
          enum:
          - context
          - named
          - always
          title: Match
        adapter:
          anyOf:
          - $ref: '#/components/schemas/Entry'
          - type: 'null'
        blocked_by:
          items:
            type: string
          type: array
          title: Blocked By
          description: Up to 5 concepts with no adapter that match `always`, and so block all.
      type: object
      required:
      - id
      - name
      - state
      - problem
      - action
      - pictures
      - path
      - aliases
      - context_aliases
      - exceptions
      - descriptions
      - substitute
      - kind
      - match
      - adapter
      - blocked_by
      title: ListedConcept
    ListedLicence:
      properties:
        id:
          type: string
          title: Id
        tenant:
          type: string
          title: Tenant
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        reference:
          type: string
          title: Reference
        status:
          type: string
          enum:
          - active
          - ended
          - revoked
          title: Status
        granted_at:
          type: string
          format: date-time
          title: Granted At
        granted_by:
          type: string
          title: Granted By
        ends_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ends At
        covers:
          items:
            type: string
          type: array
          title: Covers
          description: The ids that it frees now, after any move.
      type: object
      required:
      - id
      - tenant
      - concept
      - name
      - reference
      - status
      - granted_at
      - granted_by
      - ends_at
      - covers
      title: ListedLicence
    LocatedConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        reason:
          type: string
          enum:
          - name
          - alias
          - typo
          - ancestor
          - description
          - requested
          - always
          - guard
          - picture
          title: Reason
        matched:
          type: string
          title: Matched
        span:
          anyOf:
          - prefixItems:
            - type: integer
            - type: integer
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Span
          description: Where `matched` starts and ends in the prompt, in code points.
      type: object
      required:
      - id
      - name
      - reason
      - matched
      - span
      title: LocatedConcept
    LogVerdict:
      properties:
        intact:
          type: boolean
          title: Intact
          description: Whether the chain is sound and the tables agree with it.
        entries:
          type: integer
          title: Entries
          description: The entries that verified before any break in the chain.
        head:
          type: string
          title: Head
          description: The hash of the last entry that verified.
        problem:
          anyOf:
          - type: string
          - type: 'null'
          title: Problem
        discrepancies:
          items:
            type: string
          type: array
          title: Discrepancies
          description: Where the tables differ from a sound log.
        signature:
          anyOf:
          - type: string
          - type: 'null'
          title: Signature
          description: The signature of an intact log's head, in base64. Null with no certificate.
      type: object
      required:
      - intact
      - entries
      - head
      - discrepancies
      - signature
      title: LogVerdict
    LoraChoice:
      properties:
        name:
          type: string
          minLength: 0
          title: Name
          description: Its name among the shared LoRAs, or the key's tenant's own.
        scale:
          anyOf:
          - type: number
            maximum: 10.0
            minimum: -10.0
          - type: 'null'
          title: Scale
          description: 1 by default.
      additionalProperties: false
      type: object
      required:
      - name
      title: LoraChoice
    Mark:
      properties:
        kind:
          type: string
          enum:
          - c2pa
          - watermark
          - xmp
          title: Kind
        receipt:
          anyOf:
          - type: string
          - type: 'null'
          title: Receipt
        source_type:
          anyOf:
          - type: string
          - type: 'null'
          title: Source Type
        signature:
          type: string
          enum:
          - ours
          - other
          - invalid
          title: Signature
      type: object
      required:
      - kind
      - receipt
      title: Mark
      description: 'What one mark in a file claims. Anyone can write a mark, or copy it to another picture.


        `receipt` is the id that it names, of which a watermark has only the job''s first digits.

        `source_type` is IPTC''s term for how the picture was made. A manifest''s `signature` is `ours`

        if the operator''s certificate signed these very bytes, `other` if any other did, or `invalid`.'
    Match:
      properties:
        receipt_id:
          type: string
          title: Receipt Id
        created_at:
          type: string
          format: date-time
          title: Created At
        tenant:
          type: string
          title: Tenant
        user:
          anyOf:
          - type: string
          - type: 'null'
          title: User
        shows:
          items:
            $ref: '#/components/schemas/Shown'
          type: array
          title: Shows
      type: object
      required:
      - receipt_id
      - created_at
      - tenant
      - user
      - shows
      title: Match
      description: An earlier picture in which the judge saw concepts of a notice, the clearest first.
    MatchedReceipt:
      properties:
        id:
          type: string
          title: Id
        job_id:
          type: string
          title: Job Id
        created_at:
          type: string
          format: date-time
          title: Created At
        tenant:
          type: string
          title: Tenant
        key_id:
          type: string
          title: Key Id
        sha256:
          type: string
          title: Sha256
        prompt:
          type: string
          title: Prompt
        request:
          $ref: '#/components/schemas/Request'
        model:
          type: string
          title: Model
        fingerprint:
          type: string
          title: Fingerprint
        concepts:
          items:
            $ref: '#/components/schemas/ErasedConcept'
          type: array
          title: Concepts
        applied:
          items:
            type: string
          type: array
          title: Applied
        composition:
          type: string
          enum:
          - additive
          - average
          - fused
          - switch
          title: Composition
        policy_version:
          type: integer
          title: Policy Version
        release:
          type: string
          title: Release
        guard:
          type: string
          enum:
          - 'off'
          - passed
          - observed
          - retried
          title: Guard
        judge:
          anyOf:
          - type: string
          - type: 'null'
          title: Judge
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        plan:
          anyOf:
          - $ref: '#/components/schemas/Plan'
          - type: 'null'
        licensed:
          anyOf:
          - items:
              $ref: '#/components/schemas/LicensedConcept'
            type: array
          - type: 'null'
          title: Licensed
        observed:
          items:
            $ref: '#/components/schemas/SeenConcept'
          type: array
          title: Observed
          default: []
        prompt_deleted_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Prompt Deleted At
        matcher:
          anyOf:
          - type: string
          - type: 'null'
          title: Matcher
        user:
          anyOf:
          - type: string
          - type: 'null'
          title: User
        encoder:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoder
        shows:
          items:
            $ref: '#/components/schemas/Shown'
          type: array
          title: Shows
      type: object
      required:
      - id
      - job_id
      - created_at
      - tenant
      - key_id
      - sha256
      - prompt
      - request
      - model
      - fingerprint
      - concepts
      - applied
      - composition
      - policy_version
      - release
      - guard
      - judge
      - warnings
      - shows
      title: MatchedReceipt
      description: The receipt of an earlier picture, with the notice's concepts that the judge saw in
        it.
    Model:
      properties:
        id:
          type: string
          title: Id
          description: What the workers were given as `--model`.
        object:
          type: string
          const: model
          title: Object
          default: model
        created:
          type: integer
          title: Created
          description: Always 0, since a checkpoint has no date.
          default: 0
        owned_by:
          type: string
          title: Owned By
          default: dyme
      type: object
      required:
      - id
      title: Model
    Models:
      properties:
        object:
          type: string
          const: list
          title: Object
          default: list
        data:
          items:
            $ref: '#/components/schemas/Model'
          type: array
          title: Data
      type: object
      required:
      - data
      title: Models
    NewKey:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        role:
          type: string
          enum:
          - generator
          - compliance
          - auditor
          - admin
          title: Role
        tenant:
          type: string
          title: Tenant
        rate_limit:
          anyOf:
          - type: integer
          - type: 'null'
          title: Rate Limit
        created_at:
          type: string
          format: date-time
          title: Created At
        revoked_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Revoked At
        key:
          type: string
          title: Key
      type: object
      required:
      - id
      - name
      - role
      - tenant
      - rate_limit
      - created_at
      - revoked_at
      - key
      title: NewKey
    OutcomeCount:
      properties:
        source:
          type: string
          enum:
          - request
          - check
          title: Source
        found:
          type: string
          enum:
          - named
          - shown
          title: Found
          description: Named or described in the prompt, or shown in a picture.
        result:
          type: string
          enum:
          - erased
          - filtered
          - refused
          - blocked
          - licensed
          - delivered
          - listed
          title: Result
        count:
          type: integer
          title: Count
      type: object
      required:
      - source
      - found
      - result
      - count
      title: OutcomeCount
    Period:
      properties:
        state:
          type: string
          enum:
          - erased
          - filtered
          - refused
          - erased or refused
          - filtered or refused
          - blocked
          - checked
          title: State
        start:
          type: string
          format: date-time
          title: Start
        end:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: End
      type: object
      required:
      - state
      - start
      - end
      title: Period
      description: A time during which a name, or a whole notice, was in one state.
    Plan:
      properties:
        request:
          $ref: '#/components/schemas/Request'
        adapters:
          items:
            $ref: '#/components/schemas/PlannedAdapter'
          type: array
          title: Adapters
        turns:
          items:
            items:
              $ref: '#/components/schemas/PlannedRow'
            type: array
          type: array
          title: Turns
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          default: []
        replaced:
          items:
            $ref: '#/components/schemas/ReplacedWords'
          type: array
          title: Replaced
          default: []
        contrast:
          anyOf:
          - $ref: '#/components/schemas/Contrast'
          - type: 'null'
        reuse:
          anyOf:
          - $ref: '#/components/schemas/Reuse'
          - type: 'null'
      type: object
      required:
      - request
      - adapters
      - turns
      title: Plan
      description: Exactly what the engine runs for one image.
    PlannedAdapter:
      properties:
        concept:
          type: string
          title: Concept
        digest:
          type: string
          title: Digest
      type: object
      required:
      - concept
      - digest
      title: PlannedAdapter
      description: An adapter that runs.
    PlannedRow:
      properties:
        weight:
          type: number
          title: Weight
        concepts:
          items:
            type: string
          type: array
          title: Concepts
          default: []
        negative:
          type: boolean
          title: Negative
          default: false
        named:
          type: boolean
          title: Named
          default: false
        contrast:
          type: number
          title: Contrast
          default: 0
      type: object
      required:
      - weight
      title: PlannedRow
      description: One row of the denoiser's batch. A step's prediction is the weighted sum of its rows.
    Progress:
      properties:
        step:
          type: integer
          title: Step
        steps:
          type: integer
          title: Steps
      type: object
      required:
      - step
      - steps
      title: Progress
      description: Denoising steps, summed over a job's images.
    PromptMatches:
      properties:
        checked:
          type: integer
          title: Checked
        matched:
          type: integer
          title: Matched
        examples:
          items:
            type: string
          type: array
          title: Examples
        by_concept:
          additionalProperties:
            type: integer
          type: object
          title: By Concept
      type: object
      required:
      - checked
      - matched
      - examples
      - by_concept
      title: PromptMatches
      description: How many of the most recent prompts a new list or alias would have matched.
    PromptRequest:
      properties:
        prompt:
          type: string
          minLength: 0
          title: Prompt
          examples:
          - Simba and a zebra at dawn
        erase:
          anyOf:
          - items:
              type: string
              minLength: 0
            type: array
          - type: 'null'
          title: Erase
          description: Listed concepts, by name or id, to erase whatever the prompt says.
      additionalProperties: false
      type: object
      required:
      - prompt
      title: PromptRequest
      description: A prompt, and any extra concepts to erase. A null field is treated as absent.
    Publication:
      properties:
        policy_version:
          type: integer
          title: Policy Version
        outcome:
          type: string
          enum:
          - published
          - rejected
          - removed
          title: Outcome
        digest:
          type: string
          title: Digest
        recipe:
          type: string
          title: Recipe
        at:
          type: string
          format: date-time
          title: At
        name:
          type: string
          title: Name
        compositions:
          items:
            type: string
          type: array
          title: Compositions
      type: object
      required:
      - policy_version
      - outcome
      - digest
      - recipe
      - at
      - name
      - compositions
      title: Publication
      description: What one release did for one concept.
    Ready:
      properties:
        status:
          type: string
          const: ok
          title: Status
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Features that are out of service.
          default: []
      type: object
      required:
      - status
      title: Ready
    Receipt:
      properties:
        id:
          type: string
          title: Id
        job_id:
          type: string
          title: Job Id
        created_at:
          type: string
          format: date-time
          title: Created At
        tenant:
          type: string
          title: Tenant
        key_id:
          type: string
          title: Key Id
        sha256:
          type: string
          title: Sha256
        prompt:
          type: string
          title: Prompt
        request:
          $ref: '#/components/schemas/Request'
        model:
          type: string
          title: Model
        fingerprint:
          type: string
          title: Fingerprint
        concepts:
          items:
            $ref: '#/components/schemas/ErasedConcept'
          type: array
          title: Concepts
        applied:
          items:
            type: string
          type: array
          title: Applied
        composition:
          type: string
          enum:
          - additive
          - average
          - fused
          - switch
          title: Composition
        policy_version:
          type: integer
          title: Policy Version
        release:
          type: string
          title: Release
        guard:
          type: string
          enum:
          - 'off'
          - passed
          - observed
          - retried
          title: Guard
        judge:
          anyOf:
          - type: string
          - type: 'null'
          title: Judge
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        plan:
          anyOf:
          - $ref: '#/components/schemas/Plan'
          - type: 'null'
        licensed:
          anyOf:
          - items:
              $ref: '#/components/schemas/LicensedConcept'
            type: array
          - type: 'null'
          title: Licensed
        observed:
          items:
            $ref: '#/components/schemas/SeenConcept'
          type: array
          title: Observed
          default: []
        prompt_deleted_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Prompt Deleted At
        matcher:
          anyOf:
          - type: string
          - type: 'null'
          title: Matcher
        user:
          anyOf:
          - type: string
          - type: 'null'
          title: User
        encoder:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoder
      type: object
      required:
      - id
      - job_id
      - created_at
      - tenant
      - key_id
      - sha256
      - prompt
      - request
      - model
      - fingerprint
      - concepts
      - applied
      - composition
      - policy_version
      - release
      - guard
      - judge
      - warnings
      title: Receipt
      description: What one image was asked for as, what was erased from it, and under which policy.
    Reference:
      properties:
        name:
          type: string
          title: Name
        digest:
          type: string
          title: Digest
      type: object
      required:
      - name
      - digest
      title: Reference
      description: 'One of a claimant''s pictures of a concept: its file''s name and SHA-256.'
    Region:
      properties:
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        box:
          prefixItems:
          - type: integer
          - type: integer
          - type: integer
          - type: integer
          type: array
          maxItems: 4
          minItems: 4
          title: Box
      type: object
      required:
      - concept
      - name
      - box
      title: Region
      description: A box in which an input picture shows a listed concept.
    ReleaseContents:
      properties:
        id:
          type: string
          title: Id
        fingerprint:
          type: string
          title: Fingerprint
        entries:
          additionalProperties:
            $ref: '#/components/schemas/Entry'
          type: object
          title: Entries
          description: The published adapters, by concept.
        rejected:
          additionalProperties:
            $ref: '#/components/schemas/Entry'
          type: object
          title: Rejected
          description: Attempts that failed verification.
      type: object
      required:
      - id
      - fingerprint
      - entries
      - rejected
      title: ReleaseContents
    ReleaseRecord:
      properties:
        policy_version:
          type: integer
          title: Policy Version
        fingerprint:
          type: string
          title: Fingerprint
        release_id:
          type: string
          title: Release Id
        previous:
          anyOf:
          - type: string
          - type: 'null'
          title: Previous
        action:
          type: string
          enum:
          - published
          - adopted
          - reused
          - imported
          - rolled_back
          - retried
          - lost
          title: Action
        adapters:
          type: integer
          title: Adapters
        changed:
          type: integer
          title: Changed
        at:
          type: string
          format: date-time
          title: At
        actor:
          type: string
          title: Actor
      type: object
      required:
      - policy_version
      - fingerprint
      - release_id
      - previous
      - action
      - adapters
      - changed
      - at
      - actor
      title: ReleaseRecord
      description: One occasion on which a release was put in force.
    ReplacedWords:
      properties:
        concept:
          type: string
          title: Concept
        words:
          type: string
          title: Words
        instead:
          type: string
          title: Instead
      type: object
      required:
      - concept
      - words
      - instead
      title: ReplacedWords
      description: A concept's words in the prompt, and what the model read in their place.
    Request:
      properties:
        prompt:
          type: string
          title: Prompt
        negative_prompt:
          type: string
          title: Negative Prompt
          default: ''
        seed:
          type: integer
          title: Seed
          default: 0
        steps:
          anyOf:
          - type: integer
          - type: 'null'
          title: Steps
        guidance_scale:
          anyOf:
          - type: number
          - type: 'null'
          title: Guidance Scale
        width:
          anyOf:
          - type: integer
          - type: 'null'
          title: Width
        height:
          anyOf:
          - type: integer
          - type: 'null'
          title: Height
        scheduler:
          anyOf:
          - type: string
            enum:
            - ddim
            - euler
            - dpm++
            - pndm
            - euler-a
            - lcm
            - unipc
            - dpm++-karras
            - dpm++-sde
            - dpm++-sde-karras
            - checkpoint
          - type: 'null'
          title: Scheduler
        weighted:
          type: boolean
          title: Weighted
          default: false
        loras:
          items:
            $ref: '#/components/schemas/StyleLora'
          type: array
          title: Loras
          default: []
        edit:
          anyOf:
          - $ref: '#/components/schemas/Edit'
          - type: 'null'
        lora_tenant:
          anyOf:
          - type: string
          - type: 'null'
          title: Lora Tenant
        speed:
          anyOf:
          - type: string
            enum:
            - exact
            - fast
          - type: 'null'
          title: Speed
        reduced_to:
          anyOf:
          - prefixItems:
            - type: integer
            - type: integer
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Reduced To
      type: object
      required:
      - prompt
      title: Request
      description: The prompt and settings of one image. A field left as None takes the model's default.
    Retried:
      properties:
        concepts:
          items:
            type: string
          type: array
          title: Concepts
      type: object
      required:
      - concepts
      title: Retried
    Retry:
      properties:
        concepts:
          anyOf:
          - items:
              type: string
            type: array
            maxItems: 1000
          - type: 'null'
          title: Concepts
          description: Concepts, series or brands. Null retries all.
      additionalProperties: false
      type: object
      title: Retry
    Reuse:
      properties:
        full_share:
          type: number
          title: Full Share
          default: 0.3333333333333333
        min_full:
          type: integer
          title: Min Full
          default: 7
        late_bias:
          type: number
          title: Late Bias
          default: 1.2
        momentum:
          type: number
          title: Momentum
          default: 0.5
        fade:
          type: number
          title: Fade
          default: 0.85
      type: object
      title: Reuse
      description: 'The schedule of a `fast` image. A plan holds it, so that a receipt replays after tuning.


        A full step runs every row. A shallow step runs the first row''s shallow layers, on a forecast
        of

        its own deep features, and adds what the other rows added at the last full step.'
    Review:
      properties:
        id:
          type: string
          title: Id
        status:
          type: string
          enum:
          - open
          - dismissed
          - aliased
          - confirmed
          title: Status
        source:
          type: string
          enum:
          - guard
          - check
          title: Source
        redrawn:
          type: boolean
          title: Redrawn
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        prompt:
          type: string
          title: Prompt
        tenant:
          type: string
          title: Tenant
        job_id:
          type: string
          title: Job Id
        receipt:
          anyOf:
          - type: string
          - type: 'null'
          title: Receipt
        sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Sha256
        score:
          type: number
          title: Score
        outcome:
          anyOf:
          - type: string
            enum:
            - retried
            - refused
            - observed
          - type: string
            const: checked
          title: Outcome
        times:
          type: integer
          title: Times
        seen_at:
          type: string
          format: date-time
          title: Seen At
        alias:
          anyOf:
          - type: string
          - type: 'null'
          title: Alias
        notice_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Notice Id
        correction:
          anyOf:
          - type: string
            enum:
            - not_this
            - confirmed
          - type: 'null'
          title: Correction
        encoder:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoder
        picture_kept_until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Picture Kept Until
        region:
          anyOf:
          - items:
              type: number
            type: array
          - type: 'null'
          title: Region
        has_picture:
          type: boolean
          title: Has Picture
        delivered:
          type: boolean
          title: Delivered
        context:
          type: boolean
          title: Context
      type: object
      required:
      - id
      - status
      - source
      - redrawn
      - concept
      - name
      - prompt
      - tenant
      - job_id
      - receipt
      - sha256
      - score
      - outcome
      - times
      - seen_at
      - alias
      - notice_id
      - correction
      - encoder
      - picture_kept_until
      - region
      - has_picture
      - delivered
      - context
      title: Review
      description: A picture in which the output guard, or a check, saw a listed concept.
    Risk:
      properties:
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        reason:
          type: string
          title: Reason
      type: object
      required:
      - concept
      - name
      - reason
      title: Risk
      description: A listed name that may match unrelated prompts. `reason` says why, and how to narrow
        it.
    Rollback:
      properties:
        to:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: To
          description: A release's id, or the start of it.
        fingerprint:
          anyOf:
          - type: string
          - type: 'null'
          title: Fingerprint
          description: 'Without `to`: by default, the served model.'
      additionalProperties: false
      type: object
      title: Rollback
    RuleChange:
      properties:
        concept:
          type: string
          title: Concept
        name:
          type: string
          title: Name
        kind:
          type: string
          enum:
          - name
          - group
          - own
          - alias
          - anywhere
          - phrase
          - ancestor
          - description
          - always
          - refuse
          - refuse_group
          - picture
          - licence
          title: Kind
        text:
          type: string
          title: Text
          description: The alias, phrase, picture or tenant that the rule is about.
        since:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Since
          description: When the rule changes. Null means immediately.
        until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Until
          description: When a lost rule returns. Null if it never does.
      type: object
      required:
      - concept
      - name
      - kind
      - text
      - since
      - until
      title: RuleChange
      description: A name, alias or other rule for matching a concept that the change would add or remove.
    SearchSummary:
      properties:
        state:
          type: string
          enum:
          - finished
          - searching
          - no_judge
          - too_long
          - stopped
          title: State
        until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Until
          description: When the newest picture that it covers was made.
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Finished At
          description: Null too if there was nothing to search.
        searched:
          type: integer
          title: Searched
        expired:
          type: integer
          title: Expired
          description: 'Not searched: the embedding had been deleted.'
        other_judge:
          type: integer
          title: Other Judge
          description: 'Not searched: another judge made the embedding.'
        never_kept:
          type: integer
          title: Never Kept
          description: 'Not searched: no embedding was kept when it was made.'
        damaged:
          type: integer
          title: Damaged
          description: 'Not searched: the embedding could not be read.'
        unsought:
          items:
            type: string
          type: array
          title: Unsought
          description: The names that the judge is not known to recognise.
        judges:
          items:
            type: string
          type: array
          title: Judges
        false_alarms:
          type: number
          title: False Alarms
          description: The share of innocent pictures that may be flagged.
        matches:
          type: integer
          title: Matches
        licensed:
          type: integer
          title: Licensed
          description: The flagged pictures that are left out for a licence.
        users:
          items:
            $ref: '#/components/schemas/UserMatches'
          type: array
          title: Users
          description: The 100 with the most matches.
        clearest:
          items:
            $ref: '#/components/schemas/Match'
          type: array
          title: Clearest
          description: The first 100 matches.
      type: object
      required:
      - state
      - until
      - finished_at
      - searched
      - expired
      - other_judge
      - never_kept
      - damaged
      - unsought
      - judges
      - false_alarms
      - matches
      - licensed
      - users
      - clearest
      title: SearchSummary
      description: The judge's search of the pictures made before a notice. Until it has finished, a part.
    SeenConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
      type: object
      required:
      - id
      - name
      title: SeenConcept
      description: A listed concept that the guard saw in an image.
    Shown:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        score:
          type: number
          title: Score
      type: object
      required:
      - id
      - name
      - score
      title: Shown
    StandIn:
      properties:
        words:
          type: string
          title: Words
        contrast:
          type: number
          title: Contrast
          default: 0
      type: object
      required:
      - words
      title: StandIn
      description: Words that take a name's place, and the contrast with the name that they need.
    StyleLora:
      properties:
        name:
          type: string
          title: Name
        scale:
          type: number
          title: Scale
          default: 1.0
        sha256:
          type: string
          title: Sha256
          default: ''
      type: object
      required:
      - name
      title: StyleLora
      description: A style LoRA that a request asks for, by its name in the operator's folder.
    Subset:
      properties:
        concepts:
          items:
            $ref: '#/components/schemas/LocatedConcept'
          type: array
          title: Concepts
        safe_prompt:
          type: string
          title: Safe Prompt
          description: The prompt with no listed concept's words in it.
        rewritten:
          type: string
          title: Rewritten
          description: The prompt, with each match spelt as it is listed.
        candidates:
          items:
            $ref: '#/components/schemas/LocatedConcept'
          type: array
          title: Candidates
          description: Doubtful matches. One is erased only if the model or the picture confirms it.
      type: object
      required:
      - concepts
      - safe_prompt
      - rewritten
      - candidates
      title: Subset
    Succeeded:
      properties:
        id:
          type: string
          title: Id
        status:
          type: string
          const: succeeded
          title: Status
        images:
          items:
            $ref: '#/components/schemas/GeneratedImage'
          type: array
          title: Images
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        erasure:
          $ref: '#/components/schemas/ErasureSummary'
      type: object
      required:
      - id
      - status
      - images
      - warnings
      - erasure
      title: Succeeded
    Takedown:
      properties:
        id:
          type: string
          title: Id
        policy_version:
          type: integer
          title: Policy Version
          description: The policy version that this upload created.
        status:
          type: string
          enum:
          - scheduled
          - in_force
          - withdrawn
          - replaced
          title: Status
        kind:
          type: string
          enum:
          - list
          - alias
          title: Kind
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
          description: '`refuse` if it was given for the whole notice.'
        reference:
          type: string
          title: Reference
        claimant:
          type: string
          title: Claimant
        filename:
          type: string
          title: Filename
        digest:
          type: string
          title: Digest
          description: The SHA-256 of the file.
        received_at:
          type: string
          format: date-time
          title: Received At
        received_by:
          type: string
          title: Received By
        effective_at:
          type: string
          format: date-time
          title: Effective At
        ended_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ended At
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          title: Replaces
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
          title: Replaced By
        amendment:
          anyOf:
          - type: string
          - type: 'null'
          title: Amendment
          description: The scheduled notice that will replace it.
        counts:
          anyOf:
          - additionalProperties:
              type: integer
            type: object
          - type: 'null'
          title: Counts
          description: The number of its concepts in each state, or null once the notice has ended.
        concepts:
          items:
            $ref: '#/components/schemas/TakedownConcept'
          type: array
          title: Concepts
          description: The concepts, without series and brands.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - id
      - policy_version
      - status
      - kind
      - action
      - reference
      - claimant
      - filename
      - digest
      - received_at
      - received_by
      - effective_at
      - ended_at
      - replaces
      - replaced_by
      - amendment
      - counts
      - concepts
      - warnings
      title: Takedown
    TakedownConcept:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        state:
          type: string
          enum:
          - scheduled
          - blocked
          - erased
          - filtered
          - refused
          - lifted
          title: State
        problem:
          anyOf:
          - type: string
          - type: 'null'
          title: Problem
          description: Why training or verifying its adapter failed.
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
        pictures:
          items:
            $ref: '#/components/schemas/Reference'
          type: array
          title: Pictures
          description: GET /pictures/{digest} gives a copy of each.
      type: object
      required:
      - id
      - name
      - state
      - problem
      - action
      - pictures
      title: TakedownConcept
    TakedownSummary:
      properties:
        id:
          type: string
          title: Id
        policy_version:
          type: integer
          title: Policy Version
          description: The policy version that this upload created.
        status:
          type: string
          enum:
          - scheduled
          - in_force
          - withdrawn
          - replaced
          title: Status
        kind:
          type: string
          enum:
          - list
          - alias
          title: Kind
        action:
          type: string
          enum:
          - erase
          - refuse
          title: Action
          description: '`refuse` if it was given for the whole notice.'
        reference:
          type: string
          title: Reference
        claimant:
          type: string
          title: Claimant
        filename:
          type: string
          title: Filename
        digest:
          type: string
          title: Digest
          description: The SHA-256 of the file.
        received_at:
          type: string
          format: date-time
          title: Received At
        received_by:
          type: string
          title: Received By
        effective_at:
          type: string
          format: date-time
          title: Effective At
        ended_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ended At
        replaces:
          anyOf:
          - type: string
          - type: 'null'
          title: Replaces
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
          title: Replaced By
        amendment:
          anyOf:
          - type: string
          - type: 'null'
          title: Amendment
          description: The scheduled notice that will replace it.
        counts:
          anyOf:
          - additionalProperties:
              type: integer
            type: object
          - type: 'null'
          title: Counts
          description: The number of its concepts in each state, or null once the notice has ended.
      type: object
      required:
      - id
      - policy_version
      - status
      - kind
      - action
      - reference
      - claimant
      - filename
      - digest
      - received_at
      - received_by
      - effective_at
      - ended_at
      - replaces
      - replaced_by
      - amendment
      - counts
      title: TakedownSummary
      description: A takedown notice with counts in place of its concepts, so it is small for any list.
    TakedownTimeline:
      properties:
        id:
          type: string
          title: Id
        received_at:
          type: string
          format: date-time
          title: Received At
        effective_at:
          type: string
          format: date-time
          title: Effective At
        erased_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Erased At
          description: Since when all of its concepts have been erased, filtered or refused.
        ended_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Ended At
        periods:
          items:
            $ref: '#/components/schemas/Period'
          type: array
          title: Periods
          description: Its states, in order. One that has ended is final.
        outcomes:
          items:
            $ref: '#/components/schemas/OutcomeCount'
          type: array
          title: Outcomes
          description: The requests and checks that named or showed its concepts, each counted once.
        gaps:
          items:
            $ref: '#/components/schemas/Gap'
          type: array
          title: Gaps
          description: The times whose records were lost by restoring a backup.
        fingerprint:
          type: string
          title: Fingerprint
        concepts:
          items:
            $ref: '#/components/schemas/ConceptTimeline'
          type: array
          title: Concepts
          description: Every concept, series and brand.
      type: object
      required:
      - id
      - received_at
      - effective_at
      - erased_at
      - ended_at
      - periods
      - outcomes
      - gaps
      - fingerprint
      - concepts
      title: TakedownTimeline
    Training:
      properties:
        concepts:
          additionalProperties:
            type: integer
          type: object
          title: Concepts
          description: The number of concepts in each state. `refused` is left out if it is 0.
        worker:
          anyOf:
          - $ref: '#/components/schemas/Activity'
          - type: 'null'
          description: Null if no training worker is running.
      type: object
      required:
      - concepts
      - worker
      title: Training
    Unsought:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
      type: object
      required:
      - id
      - name
      title: Unsought
      description: A listed concept that the judge cannot recognise, and that has no reference picture.
    Unsuccessful:
      properties:
        id:
          type: string
          title: Id
        status:
          type: string
          enum:
          - failed
          - withheld
          title: Status
        error:
          $ref: '#/components/schemas/Error'
      type: object
      required:
      - id
      - status
      - error
      title: Unsuccessful
    UserCount:
      properties:
        user:
          type: string
          title: User
        tenant:
          type: string
          title: Tenant
        named:
          type: integer
          title: Named
        shown:
          type: integer
          title: Shown
        refused:
          type: integer
          title: Refused
        last_at:
          type: string
          format: date-time
          title: Last At
      type: object
      required:
      - user
      - tenant
      - named
      - shown
      - refused
      - last_at
      title: UserCount
      description: An end user's requests that named or showed a listed concept without a licence.
    UserMatches:
      properties:
        tenant:
          type: string
          title: Tenant
        user:
          anyOf:
          - type: string
          - type: 'null'
          title: User
        matches:
          type: integer
          title: Matches
      type: object
      required:
      - tenant
      - user
      - matches
      title: UserMatches
    Verification:
      properties:
        status:
          type: string
          enum:
          - passed
          - unconfirmed
          - unverified
          - failed
          title: Status
        compositions:
          items:
            type: string
          type: array
          title: Compositions
          default: []
        tried:
          items:
            type: string
          type: array
          title: Tried
          default: []
        images:
          type: integer
          title: Images
          default: 0
        shown_before:
          type: integer
          title: Shown Before
          default: 0
        shown_after:
          type: integer
          title: Shown After
          default: 0
        bystanders_before:
          type: integer
          title: Bystanders Before
          default: 0
        bystanders_after:
          type: integer
          title: Bystanders After
          default: 0
        reason:
          type: string
          title: Reason
          default: ''
        sample:
          type: string
          title: Sample
          default: ''
        fast:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Fast
      type: object
      required:
      - status
      title: Verification
      description: What the judge saw. The counts are of pictures, without the adapter and with it.
    WithdrawalDryRun:
      properties:
        dry_run:
          type: boolean
          const: true
          title: Dry Run
          default: true
        policy_version:
          type: integer
          title: Policy Version
          description: 'The current version: a dry run makes no new one.'
        lifted:
          items:
            type: string
          type: array
          title: Lifted
          description: The unit concepts whose names would stop matching, or never start to.
        losses:
          items:
            $ref: '#/components/schemas/RuleChange'
          type: array
          title: Losses
          description: The matching rules that would be removed.
        gains:
          items:
            $ref: '#/components/schemas/RuleChange'
          type: array
          title: Gains
          description: The matching rules added, besides `new` names.
        ends:
          items:
            $ref: '#/components/schemas/EndedNotice'
          type: array
          title: Ends
          description: The notices that it would end.
      type: object
      required:
      - policy_version
      - lifted
      - losses
      - gains
      - ends
      title: WithdrawalDryRun
  securitySchemes:
    HTTPBearer:
      type: http
      scheme: bearer
