# Fails a build when a change of prompt makes triage worse: `troupe run` exits 1 if `require` is not met.
# With a run folder committed, `troupe replay FOLDER FILE` checks offline that no prompt has changed.
name: ci-gate
agents:
  triage:
    model: openai/gpt-5-mini
    instructions: Route the ticket to the team that owns it.
flow:
  route:
    agent: triage
    output: # The reply is checked against this, and gets one chance to mend itself.
      type: object
      properties: {team: {enum: [billing, shipping, support]}}
      required: [team]
tasks:
  - {input: I was charged twice., team: billing}
  - {input: My parcel is three weeks late., team: shipping}
repeats: 3
limits: {max_cost: 1}
graders:
  routed: {contains: "{{ task.team }}"}
  on_task: {judge: task_adherence, model: openai/gpt-5-mini}
require: {routed: 0.9}
