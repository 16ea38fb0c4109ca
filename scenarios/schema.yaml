# The scenario language as JSON Schema. `troupe schema` prints it, and docs/reference/scenario.md is made from it.
# A test keeps its keys equal to the parser's.
$schema: https://json-schema.org/draft/2020-12/schema
title: troupe scenario
description: The top level of a scenario.
type: object
additionalProperties: false
required: [tasks]
properties:
  name: {type: string, description: "The name of its runs. By default, the file's."}
  description: {type: string, description: What it is for.}
  tasks:
    description: A list of tasks, or a file of them.
    anyOf: [{type: [array, string]}, {$ref: "#/$defs/tasks"}]
  variants:
    description: Axes, crossed. Each is a list of values, or a map of named overlays on the scenario.
    type: object
    additionalProperties: {type: [array, object]}
  repeats: {type: integer, minimum: 1, default: 1, description: Trials of each variant on each task.}
  require:
    description: Each grader's lowest mean, in every variant. Below it, the run exits 1.
    type: object
    additionalProperties: {type: number}
  baseline: {type: string, description: "The variant that all others are compared with. By default, every pair of up to 50 is."}
  providers:
    description: Where models are served, beside the built-in providers.
    type: object
    additionalProperties: {$ref: "#/$defs/provider"}
  agents: {type: object, additionalProperties: {$ref: "#/$defs/agent"}, description: The team.}
  workspace: {$ref: "#/$defs/workspace", description: The files that each trial gets a private copy of.}
  flow:
    description: The steps, in order. A bare name is that agent's step. With one agent it may be left out.
    type: object
    additionalProperties: {anyOf: [{type: &names [string, array], items: &text {type: string}}, {$ref: "#/$defs/step"}]}
  result: {type: string, description: "The step whose output is the trial's. By default, the last agent or vote step that is no review."}
  limits: {$ref: "#/$defs/limits", description: Bounds on the run and on each trial.}
  graders: {type: object, additionalProperties: {$ref: "#/$defs/grader"}, description: What scores each trial.}
  keep_artifacts: &keep {type: boolean, default: false, description: Keep each trial's workspace in the run's folder.}
  context: &context {enum: [compact, fail], default: compact, description: What happens when a conversation outgrows its model.}
  sandbox: {$ref: "#/$defs/sandbox", description: What commands may reach beyond their workspace.}
  policy: {type: string, description: A file of further rules for commands.}
  approvals: {enum: [ask, deny, pause], default: ask, description: What happens to a call that needs a person's word.}
  labels: {type: array, items: *text, description: What a worker must have to take a trial.}
  ssh: {type: object, additionalProperties: {$ref: "#/$defs/ssh"}, description: The hosts that the `ssh` tool may reach.}
$defs:
  tasks:
    description: A file of tasks.
    type: object
    additionalProperties: false
    required: [file]
    properties:
      file: {type: string, description: "JSONL, JSON, CSV, TSV or YAML."}
      input: {type: string, default: input, description: A template or a field's name.}
      id: {type: string, description: "A template or a field's name. By default, the field `id`, or else the row's number."}
      attachments: {type: string, description: A template for files or folders that come with the input.}
      # A number may be a template, such as "{{ variant.n }}".
      limit: {type: &number [number, string], description: Take this many rows from the top.}
      sample: {type: *number, description: Draw this many rows.}
      seed: {type: *number, default: 0, description: The seed of that draw.}
      group_by: {type: string, description: The field by which results are split.}
  provider:
    description: One server of models.
    type: object
    additionalProperties: false
    properties:
      api:
        description: What it speaks. `custom` is a model of the Rust program that runs the scenario.
        enum: [openai-chat, openai-responses, anthropic, scripted, local, custom]
      base_url: {type: string, description: Its address.}
      api_key_env: &key {type: string, description: "The variable that holds the key. Without it, none is sent."}
      headers: &headers {type: object, description: "Sent with each request, and stored with the run."}
      price: &price {$ref: "#/$defs/price", description: What its tokens cost.}
      max_concurrent: {type: *number, description: Calls at once.}
      requests_per_minute: {type: *number, description: A limit that all trials share.}
      tokens_per_minute: {type: *number, description: A limit that all trials share.}
      retries: {type: *number, default: 4, description: Further attempts after a failure that may pass.}
      idle_timeout: {type: *number, default: 5m, description: How long the server may stay silent.}
      call_timeout: {type: *number, default: 1h, description: How long one call may take.}
      script: {type: object, description: "For each scripted model, its replies."}
  price:
    description: Dollars for a million tokens.
    type: object
    additionalProperties: false
    required: [input, output]
    properties:
      input: {type: *number, description: Tokens that are sent.}
      output: {type: *number, description: "Tokens of the reply, reasoning included."}
      cache_read: {type: *number, description: Tokens that are read from the provider's cache.}
      cache_write: {type: *number, description: Tokens that are written to it.}
  agent:
    description: One member of the team. It has a `model`, a `cli`, or both.
    type: [object, "null"]
    additionalProperties: false
    properties:
      model: {type: string, description: "`provider/name` or, with `cli`, that CLI's own name for a model."}
      cli: {type: [string, array], description: "claude, codex, copilot, gemini, opencode, amp, or the argv of any ACP agent."}
      env: {type: *names, items: *text, description: Further variables that a CLI gets.}
      idle_timeout: {type: *number, default: 15m, description: How long a CLI may be silent.}
      preset: {type: [string, object], description: A JSON file of settings.}
      agent_mode: {type: string, description: A CLI's mode.}
      agentMode: {type: string, description: The same as `agent_mode`.}
      toolbox_path: {type: *names, items: *text, description: Folders of programs for its `PATH` and its tools.}
      toolboxPath: {type: *names, items: *text, description: The same as `toolbox_path`.}
      instructions: {type: string, description: A template that only this agent sees.}
      sparks: {type: *names, items: *text, description: "Its sparks, by id or by path."}
      select_sparks: {type: [boolean, string, array], default: false, description: "Whether to select sparks by the task, or the tags to select among."}
      memory: {type: [boolean, string, array], default: false, description: "Whether it has memory, or which of user, project and agent."}
      tools: {type: *names, items: *text, description: "Its tools, beside those that its sparks request."}
      delegates: {type: *names, items: *text, description: The agents that it may hand work to.}
      mcp:
        description: MCP servers whose tools it has. A bare list is a `command`.
        type: object
        additionalProperties: {anyOf: [{type: array}, {$ref: "#/$defs/mcp"}]}
      seed: {type: *number, description: "The seed that is sent derives from this, the task, the repeat, the step and the copy."}
      temperature: &temperature {type: *number, description: Sent if given.}
      max_output_tokens: &longest {type: *number, description: The longest reply.}
      reasoning_effort: &effort {type: string, description: "Such as low or high."}
      params: &params {type: object, description: Passed into the request. A null removes one of troupe's own fields.}
      price: *price
      context: *context
      context_window: {type: *number, description: "In tokens, for a model that the bundled table lacks."}
  mcp:
    description: An MCP server, on stdio or on HTTP.
    type: object
    additionalProperties: false
    properties:
      command: {type: &argv [array, string], description: "The program, then each argument."}
      args: {type: array, description: Further arguments.}
      env: {type: object, description: Variables to set for it.}
      sandbox: {$ref: "#/$defs/sandbox", description: Grants for this server alone.}
      url: {type: string, description: The address of a server on streamable HTTP.}
      api_key_env: *key
      headers: *headers
      tools: {type: *names, items: *text, description: Offer only these.}
      allow: {type: *names, items: *text, description: Tools that need no approval.}
  workspace:
    description: Where a trial's files come from. Each value is a template.
    type: object
    additionalProperties: false
    properties:
      copy: {type: string, description: A folder.}
      git: {type: string, description: A repository's path or address.}
      ref: {type: string, default: HEAD, description: The commit.}
      setup: {type: array, description: "A command, or several, that prepares the files. It has the network."}
      keep_artifacts: *keep
  step:
    description: One node of the flow. It has one of `agent`, `vote`, `run`, `terminal` and `approve`.
    type: object
    additionalProperties: false
    properties:
      agent: {type: *names, items: *text, description: Who takes the step.}
      vote: {type: *names, items: *text, description: The steps among whose replies the commonest answer is picked.}
      run: {type: *argv, description: "A command. Its exit code is data, not an error."}
      terminal: {type: *argv, description: A command on a pseudo-terminal.}
      size: {type: array, items: &integer {type: integer}, minItems: 2, maxItems: 2, default: [80, 24], description: A terminal's columns and rows.}
      script: {type: array, items: {$ref: "#/$defs/cue"}, description: "What to wait for on a terminal's screen, and what to type."}
      approve: {type: [string, boolean], description: What a person is asked.}
      needs: {type: *names, items: *text, description: "The steps that must end first. By default, the one above."}
      stage: {enum: [plan, execute, review], description: "By default, the step's name if it is one of these."}
      when: {type: &expression [string, boolean], description: "An expression. If it is false, the step is skipped."}
      prompt: {type: &template [string, number, boolean], description: "A template. By default, the task's input and the output of each needed step."}
      fresh: {type: boolean, default: false, description: Start a new conversation.}
      phases: {type: array, items: {enum: [perceive, recall, observe, plan, execute, learn]}, description: Take one turn in each of these.}
      max_rounds: {type: *number, default: 3, description: How many times a review may run.}
      copies: {type: *number, default: 1, description: How many of each agent.}
      rounds: {type: *number, default: 1, description: How many times each speaks.}
      order: {enum: [together, turns], default: together, description: "Whether they answer at once, or one after another."}
      round_prompt: {type: *template, description: "A template for each turn after the first, over `others` and `round`."}
      until: {type: *expression, description: An expression that ends the rounds early.}
      for_each: {type: [string, array], description: "An expression that gives a list. Each `item` gets a new conversation."}
      output: {type: object, description: A JSON Schema for the reply.}
      by: {type: [string, object], default: text, description: "What a vote takes for the answer: `text`, `number` or `{pattern: PATTERN}`."}
      timeout: &timeout {type: *number, description: "For the command. By default, `limits.command_timeout`."}
  cue:
    description: One entry of a terminal's script. Its keys act in this order.
    type: object
    additionalProperties: false
    properties:
      expect: {type: *template, description: Wait until the screen holds this.}
      resize: {type: array, items: *integer, minItems: 2, maxItems: 2, description: New columns and rows.}
      send: {type: *template, description: "Type this, with no Enter added."}
  limits:
    description: A team that spends one of a trial's limits is graded on what it had finished.
    type: object
    additionalProperties: false
    properties:
      max_parallel: {type: *number, default: 8, description: Trials at once.}
      max_cost: {type: *number, description: "Dollars, for the whole run."}
      max_turns: {type: *number, default: 100, description: Model calls in one trial.}
      max_tokens: {type: *number, description: "Tokens in one trial, in and out."}
      timeout: {type: *number, description: "One trial's working time, without waits."}
      command_timeout: {type: *number, default: 10m, description: For one command or tool call.}
  targets:
    description: Several right answers, of which one is enough.
    type: object
    additionalProperties: false
    required: [any]
    properties:
      any: {type: [string, array], description: "A list, or an expression that gives one."}
  grader:
    description: It has one of `contains`, `equals`, `regex`, `number`, `run`, `judge` and `custom`.
    type: object
    additionalProperties: false
    properties:
      contains: {anyOf: &targets [{type: *template}, {$ref: "#/$defs/targets"}], description: "The output holds this, trimmed and ignoring case."}
      equals: {anyOf: *targets, description: "The output is this, trimmed and ignoring case."}
      regex: {type: *template, description: This pattern matches the output.}
      number: {type: *template, description: The output's last number equals the last in this.}
      run: {type: *argv, description: "A command in the workspace, with the output on stdin."}
      judge: {type: string, description: "A rubric, or a built-in one's name."}
      custom: {type: string, description: The name of a grader of the Rust program that runs the scenario.}
      extract: {type: string, description: A pattern that picks the part of the output to judge.}
      files: {type: [string, object], description: "For `run`: a folder, or paths with templates, that overwrite the team's files."}
      score: {enum: [exit, stdout], default: exit, description: "For `run`: 1 for exit code 0, or the number that it prints."}
      timeout: *timeout
      model: {type: string, description: "The judge's, as `provider/name`."}
      reference: {type: *template, description: What the judge holds the output against.}
      seed: {type: *number, description: The judge's seed.}
      temperature: *temperature
      max_output_tokens: *longest
      reasoning_effort: *effort
      params: *params
      price: *price
  sandbox:
    description: Grants and bounds for commands.
    type: object
    additionalProperties: false
    properties:
      read: {type: *names, items: *text, description: Further paths to read.}
      write: {type: *names, items: *text, description: Further paths to write. Each must exist.}
      network: {type: boolean, default: false, description: "The host's network, its loopback included."}
      env: {type: *names, items: *text, description: Variables to pass by name.}
      memory: {type: *number, default: 8 GiB, description: For each process.}
      processes: {type: *number, default: 2048, description: Processes and threads of one command.}
      file_size: {type: *number, default: 4 GiB, description: For any one file.}
      unsafe_no_sandbox: {type: boolean, default: false, description: Run commands unconfined.}
  ssh:
    description: One host. OpenSSH's own configuration fills in what is left out.
    type: object
    additionalProperties: false
    required: [host]
    properties:
      host: {type: string, description: Its name or address. Its key must be known already.}
      user: {type: string, description: Who logs in.}
      port: {type: *number, description: Its port.}
      identity_file: {type: string, description: The private key.}
      known_hosts: {type: string, description: The file that has the host's key.}
      allow: {type: array, description: The starts of commands that need no approval.}
