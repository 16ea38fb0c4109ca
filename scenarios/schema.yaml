# The scenario language as JSON Schema, which `troupe schema` prints. A test keeps its keys equal to the parser's.
$schema: https://json-schema.org/draft/2020-12/schema
title: troupe scenario
type: object
additionalProperties: false
required: [tasks]
properties:
  name: {type: string, description: "By default, the file's."}
  description: {type: string}
  tasks:
    description: A list of tasks, or a file of them.
    anyOf: [{type: [array, string]}, {$ref: "#/$defs/tasks"}]
  variants:
    description: Axes, crossed. Each is a list of values, or a map of named overlays on the scenario.
    type: object
    additionalProperties: {type: [array, object]}
  repeats: {type: integer, minimum: 1, description: Trials of each variant on each task.}
  require: {type: object, additionalProperties: {type: number}, description: "Each grader's lowest mean, in every variant."}
  baseline: {type: string, description: The variant that all others are compared with.}
  providers: {type: object, additionalProperties: {$ref: "#/$defs/provider"}}
  agents: {type: object, additionalProperties: {$ref: "#/$defs/agent"}}
  workspace: {$ref: "#/$defs/workspace"}
  flow:
    description: The steps, in order. A bare name is that agent's step.
    type: object
    additionalProperties: {anyOf: [&names {type: [string, array], items: {type: string}}, {$ref: "#/$defs/step"}]}
  result: {type: string, description: The step whose output is the trial's.}
  limits: {$ref: "#/$defs/limits"}
  graders: {type: object, additionalProperties: {$ref: "#/$defs/grader"}}
  keep_artifacts: &keep {type: boolean, description: Keep each trial's workspace.}
  context: &context {enum: [compact, fail], description: What happens when a conversation outgrows its model.}
  sandbox: {$ref: "#/$defs/sandbox"}
  policy: {type: string, description: A file of further rules for commands.}
  approvals: {enum: [ask, deny, pause], description: What happens to a call that needs a person's word.}
  labels: {type: array, items: {type: string}, description: What a worker must have to take a trial.}
  ssh: {type: object, additionalProperties: {$ref: "#/$defs/ssh"}}
$defs:
  tasks:
    type: object
    additionalProperties: false
    required: [file]
    properties:
      file: {type: string, description: "JSONL, JSON, CSV, TSV or YAML."}
      input: &field {type: string, description: A template or a field's name.}
      id: *field
      attachments: *field
      # A number may be a template, such as "{{ variant.n }}".
      limit: &number {type: [number, string]}
      sample: *number
      seed: *number
      group_by: {type: string, description: The field by which results are split.}
  provider:
    type: object
    additionalProperties: false
    properties:
      api: {enum: [openai-chat, openai-responses, anthropic, scripted, local]}
      base_url: {type: string}
      api_key_env: &key {type: string, description: The variable that holds the key.}
      headers: &texts {type: object}
      price: &price
        description: Dollars for a million tokens.
        type: object
        additionalProperties: false
        required: [input, output]
        properties: {input: *number, output: *number, cache_read: *number, cache_write: *number}
      max_concurrent: *number
      requests_per_minute: *number
      tokens_per_minute: *number
      retries: *number
      idle_timeout: &span {type: [number, string], description: "Seconds, or words such as 20m."}
      call_timeout: *span
      script: {type: object, description: "For each scripted model, its replies."}
  agent:
    type: [object, "null"]
    additionalProperties: false
    properties:
      model: &model {type: string, description: provider/name}
      cli: {type: [string, array], description: "claude, codex, copilot, gemini, opencode, amp, or the argv of any ACP agent."}
      env: *names
      idle_timeout: *span
      preset: {type: [string, object], description: A JSON file of settings.}
      agent_mode: {type: string}
      agentMode: {type: string}
      toolbox_path: *names
      toolboxPath: *names
      instructions: {type: string, description: A template that only this agent sees.}
      sparks: *names
      select_sparks: {type: [boolean, string, array], description: "Whether to select sparks by the task, or the tags to select among."}
      memory: {type: [boolean, string, array], description: "Whether it has memory, or which of user, project and agent."}
      tools: *names
      delegates: *names
      mcp: {type: object, additionalProperties: {anyOf: [{type: array}, {$ref: "#/$defs/mcp"}]}}
      seed: *number
      temperature: *number
      max_output_tokens: *number
      reasoning_effort: {type: string}
      params: &params {type: object, description: Passed into the request.}
      price: *price
      context: *context
      context_window: *number
  mcp:
    type: object
    additionalProperties: false
    properties:
      command: &argv {type: [array, string], description: "The program, then each argument."}
      args: {type: array}
      env: *texts
      sandbox: {$ref: "#/$defs/sandbox"}
      url: {type: string}
      api_key_env: *key
      headers: *texts
      tools: *names
      allow: *names
  workspace:
    type: object
    additionalProperties: false
    properties:
      copy: {type: string, description: A folder.}
      git: {type: string, description: A repository's path or address.}
      ref: {type: string}
      setup: {type: array, description: "A command, or several, that prepares the files. It has the network."}
      keep_artifacts: *keep
  step:
    type: object
    additionalProperties: false
    properties:
      agent: *names
      vote: *names
      run: *argv
      terminal: *argv
      size: &screen {type: array, items: {type: integer}, minItems: 2, maxItems: 2, description: Columns and rows.}
      script:
        description: "What to wait for on a terminal's screen, and what to type."
        type: array
        items:
          type: object
          additionalProperties: false
          properties: {expect: &keys {type: [string, number, boolean]}, resize: *screen, send: *keys}
      approve: {type: [string, boolean], description: What a person is asked.}
      needs: *names
      stage: {enum: [plan, execute, review]}
      when: &expression {type: [string, boolean], description: An expression.}
      prompt: &template {type: [string, number, boolean], description: A template.}
      fresh: {type: boolean, description: Start a new conversation.}
      phases: {type: array, items: {enum: [perceive, recall, observe, plan, execute, learn]}}
      max_rounds: *number
      copies: *number
      rounds: *number
      order: {enum: [together, turns]}
      round_prompt: *template
      until: *expression
      for_each: {type: [string, array], description: An expression that gives a list.}
      output: {type: object, description: A JSON Schema for the reply.}
      by: {type: [string, object], description: "text, number or {pattern: …}."}
      timeout: *span
  limits:
    type: object
    additionalProperties: false
    properties: {max_parallel: *number, max_cost: *number, max_turns: *number, max_tokens: *number, timeout: *span, command_timeout: *span}
  grader:
    type: object
    additionalProperties: false
    properties:
      contains: *template
      equals: *template
      regex: *template
      number: *template
      run: *argv
      judge: {type: string, description: "A rubric, or a built-in one's name."}
      extract: {type: string, description: A pattern that picks the part of the output to judge.}
      files: {type: [string, object], description: "A folder, or paths with templates, that overwrite the team's files."}
      score: {enum: [exit, stdout]}
      timeout: *span
      model: *model
      reference: *template
      seed: *number
      temperature: *number
      max_output_tokens: *number
      reasoning_effort: {type: string}
      params: *params
      price: *price
  sandbox:
    type: object
    additionalProperties: false
    properties:
      read: *names
      write: *names
      network: {type: boolean}
      env: *names
      memory: *number
      processes: *number
      file_size: *number
      unsafe_no_sandbox: {type: boolean}
  ssh:
    type: object
    additionalProperties: false
    required: [host]
    properties: {host: {type: string}, user: {type: string}, port: *number, identity_file: {type: string}, known_hosts: {type: string}, allow: {type: array}}
