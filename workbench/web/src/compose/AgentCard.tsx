// One agent in the builder: what runs it, its sparks and tools, and whether this machine has it ready.

import { useState } from "preact/hooks";
import type { AgentSpec, Finding, Library, Scenario } from "../host/extension";
import { Diagnosis } from "../shell/Toolchain";
import { Button, Field, Problem, Select, Status } from "../ui/controls";
import { renamed, stagesOf, withAgent, withEndpoint } from "./team";

interface Props {
  name: string;
  team: Scenario;
  library: Library;
  finding?: Finding;
  edit: (team: Scenario) => void;
}

const OWN = "model";
const OTHER = "other";

/** It keeps what is typed, since the scenario may hold that in a tidier form. */
function Text({
  label,
  value = "",
  placeholder,
  set,
}: {
  label: string;
  value?: string;
  placeholder?: string;
  set: (value: string) => void;
}) {
  const [typed, setTyped] = useState<string>();
  return (
    <Field label={label}>
      <input
        class="mono"
        spellcheck={false}
        value={typed ?? value}
        placeholder={placeholder}
        onBlur={() => setTyped(undefined)}
        onInput={({ currentTarget }) => (setTyped(currentTarget.value), set(currentTarget.value.trim()))}
      />
    </Field>
  );
}

function Choices({
  label,
  all,
  on = [],
  set,
}: {
  label: string;
  all: [name: string, about: string][];
  on?: string[];
  set: (on: string[]) => void;
}) {
  const offered = new Map([...on.map((name) => [name, ""] as const), ...all]);
  return (
    <fieldset class="choices">
      <legend>{label}</legend>
      {[...offered].sort().map(([name, about]) => (
        <label key={name} title={about}>
          <input
            type="checkbox"
            checked={on.includes(name)}
            onChange={() => set(on.includes(name) ? on.filter((other) => other !== name) : [...on, name])}
          />
          {name}
        </label>
      ))}
    </fieldset>
  );
}

export function AgentCard({ name, team, library, finding, edit }: Props) {
  const agent = team.agents[name];
  const set = (change: AgentSpec) => edit(withAgent(team, name, change));
  const isIdle = !!stagesOf(team) && !Object.values(team.flow ?? {}).includes(name);
  const engine = Array.isArray(agent.cli) ? OTHER : (agent.cli ?? OWN);
  const provider = agent.model?.includes("/") && !agent.cli ? agent.model.split("/")[0] : undefined;
  const rename = ({ currentTarget: field }: { currentTarget: HTMLInputElement }) => {
    if (field.value && !(field.value in team.agents)) edit(renamed(team, name, field.value));
    else field.value = name;
  };
  const choose = (engine: string) =>
    set({ cli: engine === OWN ? undefined : engine === OTHER ? [] : engine, model: undefined, tools: undefined });
  return (
    <section class="card agent" aria-label={`Agent ${name}`}>
      <div class="row">
        <input class="name" aria-label="Name" key={name} defaultValue={name} onChange={rename} />
        <span class="grow">
          {finding ? <Status of={finding.status} /> : isIdle && <small class="warn">Takes no step of the flow</small>}
        </span>
        <Button class="plain" act={() => edit(renamed(team, name))}>
          Remove
        </Button>
      </div>
      {finding && finding.status !== "ready" && (
        <Problem>
          <div>
            <Diagnosis of={finding} />
            Choose what else runs it, or remove it. The rest of the team is kept.
          </div>
        </Problem>
      )}
      <div class="fields">
        <Field label="Runs on">
          <Select
            label="Runs on"
            value={engine}
            options={[[OWN, "A model"], ...library.clis, [OTHER, "Another ACP agent"]]}
            choose={choose}
          />
        </Field>
        {Array.isArray(agent.cli) ? (
          <Text
            label="Command"
            value={agent.cli.join(" ")}
            placeholder="my-agent --acp"
            set={(words) => set({ cli: words.split(/\s+/).filter(Boolean) })}
          />
        ) : (
          <Text
            label="Model"
            value={agent.model}
            placeholder={agent.cli ? "its own choice" : "provider/name"}
            set={(model) => set({ model })}
          />
        )}
        <Text label="Mode" value={agent.agent_mode} placeholder="default" set={(agent_mode) => set({ agent_mode })} />
        <Text
          label="Toolbox"
          value={[agent.toolbox_path].flat().join(":")}
          placeholder="a folder of programs"
          set={(path) => set({ toolbox_path: path.includes(":") ? path.split(":") : path })}
        />
      </div>
      <Choices
        label="Sparks"
        all={library.sparks.map(({ id, about }) => [id, about ?? ""])}
        on={agent.sparks}
        set={(sparks) => set({ sparks })}
      />
      {!agent.cli && (
        <Choices
          label="Tools, beyond those that its sparks ask for"
          all={library.tools.map(({ name, about }) => [name, about])}
          on={agent.tools}
          set={(tools) => set({ tools })}
        />
      )}
      <details>
        <summary class="faint">Instructions{provider && " and endpoint"}</summary>
        <Field label="Instructions">
          <textarea
            rows={3}
            value={agent.instructions ?? ""}
            onInput={(event) => set({ instructions: event.currentTarget.value })}
          />
        </Field>
        {provider && (
          <div class="fields">
            <Text
              label="OpenAI-compatible address"
              value={team.providers?.[provider]?.base_url}
              placeholder="the provider's own"
              set={(base_url) => edit(withEndpoint(team, provider, { base_url }))}
            />
            {team.providers?.[provider] && (
              <Text
                label="Variable with its key"
                value={team.providers[provider].api_key_env}
                set={(key) => edit(withEndpoint(team, provider, { api_key_env: key || undefined }))}
              />
            )}
          </div>
        )}
      </details>
    </section>
  );
}
