// Builds a team, saves it as YAML, and starts a session with it. The draft stays in the browser.

import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { ask, command } from "../host/connection";
import type { Library, Scenario } from "../host/extension";
import { useAnswer, useLatest } from "../host/hooks";
import { go, sessionHref, sessionUri } from "../route";
import { Diagnosis } from "../shell/Toolchain";
import { Await, Button, Field, Header, Problem, Select } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { baseName } from "../ui/text";
import { tell } from "../ui/toasts";
import { AgentCard } from "./AgentCard";
import { NO_TEAM, ROLES, STAGES, stagesOf, toSave, withRole, withStages } from "./team";

const KEPT = "composition";
const draft = signal({
  team: NO_TEAM,
  folder: "",
  isPrivate: true,
  ...(JSON.parse(localStorage.getItem(KEPT) ?? "{}") as object),
});

function change(part: Partial<typeof draft.value>) {
  draft.value = { ...draft.value, ...part };
  localStorage.setItem(KEPT, JSON.stringify(draft.value));
}

const edit = (team: Scenario) => change({ team });

export function Compose() {
  const { team, folder, isPrivate } = draft.value;
  // The host sees the draft when a field is left, and never while it is being typed.
  const [settled, settle] = useState(draft.value);
  useEffect(
    () => void (document.activeElement?.matches("textarea, input:not([type=checkbox])") || settle(draft.value)),
    [draft.value],
  );
  const library = useLatest(useAnswer("troupe/library", { folder: settled.folder }));
  const agents = Object.entries(team.agents);
  const unset = agents.find(([, { cli, model }]) => !(cli ?? model)?.length)?.[0];
  const isWhole = agents.length > 0 && !unset;
  const doctor = useLatest(
    useAnswer(
      "troupe/doctor",
      isWhole && settled.team === team ? { folder: settled.folder, scenario: team } : undefined,
    ),
  );
  const findings = (isWhole && doctor.value?.findings) || [];
  /** Without a scenario, the host chooses the team. */
  const start = async (scenario?: Scenario | string) => {
    const channel = sessionUri(crypto.randomUUID());
    const { folder: path } = await ask("troupe/library", { folder });
    await ask("createSession", {
      channel,
      workingDirectories: [`file://${path.split("/").map(encodeURIComponent).join("/")}`],
      config: { scenario, private: isPrivate },
    });
    go(sessionHref(channel));
  };
  const save = () =>
    openDialog({
      title: "Save the team",
      verb: "Save",
      body: (
        <>
          <Field label="Name">
            <input name="name" required defaultValue={team.name} />
          </Field>
          <label>
            <input type="checkbox" name="replace" /> Replace a team of that name
          </label>
        </>
      ),
      submit: async ({ name, replace }) => {
        await command("troupe/save", {
          name,
          folder,
          scenario: toSave(team, name, library.value?.folder ?? folder),
          replace: !!replace,
        });
        edit({ ...team, name });
        tell(`Saved as teams/${name}.yaml in troupe's home.`);
        library.reload?.();
      },
    });
  return (
    <div class="split" onFocusOut={() => settle(draft.value)}>
      <div class="centre">
        <Header title="New session" about={team.name && `With the team ${team.name}`}>
          <Button disabled={agents.length === 0} act={() => edit(NO_TEAM)}>
            Clear
          </Button>
          <Button disabled={!isWhole} act={save}>
            Save the team
          </Button>
          <Button class="primary" disabled={!!unset} act={() => start(isWhole ? team : undefined)}>
            Start the session
          </Button>
        </Header>
        <div class="page narrow">
          <h2>Where</h2>
          <div class="fields">
            <Field label="Folder">
              <input
                class="mono"
                value={folder}
                placeholder={library.value?.folder}
                onInput={(event) => change({ folder: event.currentTarget.value })}
              />
            </Field>
            <Field label="The team works">
              <Select
                label="The team works"
                value={isPrivate ? "private" : ""}
                choose={(where) => change({ isPrivate: !!where })}
                options={[
                  ["private", "On a private copy, with a diff to apply"],
                  ["", "In place, asking before each change"],
                ]}
              />
            </Field>
          </div>
          <Await for={library}>
            {(library) => (
              <>
                <h2>Who</h2>
                <Additions team={team} library={library} />
                {agents.length === 0 && <Ready files={library.scenarios} start={start} />}
                {agents.map(([name], at) => (
                  <AgentCard
                    key={at}
                    name={name}
                    team={team}
                    library={library}
                    edit={edit}
                    finding={findings.find(({ agents }) => agents.includes(name))}
                  />
                ))}
              </>
            )}
          </Await>
          {agents.length > 0 && <Flow team={team} />}
        </div>
      </div>
      <aside class="inspector" aria-label="Inspector">
        <div class="scroll padded">
          <h2>As YAML</h2>
          {doctor.error && <Problem>{doctor.error}</Problem>}
          {findings
            .filter(({ agents, status }) => agents.length === 0 && status !== "ready")
            .map((finding) => (
              <Problem>
                <Diagnosis of={finding} />
              </Problem>
            ))}
          {isWhole ? (
            doctor.value && <pre class="yaml">{doctor.value.yaml}</pre>
          ) : (
            <p class="faint">
              {unset ? `Say what runs ${unset}.` : "Add an agent, and the team's scenario shows here."}
            </p>
          )}
        </div>
      </aside>
    </div>
  );
}

function Additions({ team, library }: { team: Scenario; library: Library }) {
  const saved = library.teams.filter(({ scenario }) => scenario);
  const load = (name: string) => edit(saved.find((team) => team.name === name)?.scenario ?? team);
  return (
    <div class="row">
      {Object.entries(ROLES).map(([spark, { name }]) => (
        <Button
          title={library.sparks.find(({ id }) => id === spark)?.about ?? undefined}
          act={() => edit(withRole(team, spark))}
        >
          + {name}
        </Button>
      ))}
      <Button act={() => edit(withRole(team, ""))}>+ blank</Button>
      {saved.length > 0 && (
        <Select
          label="Saved team"
          value=""
          options={[["", "Open a saved team…"], ...saved.map(({ name }) => name)]}
          choose={load}
        />
      )}
    </div>
  );
}

function Ready({ files, start }: { files: string[]; start: (file: string) => Promise<void> }) {
  return (
    <>
      <p class="faint">
        With no agents, the session is with the host's own scenario, or else with one coding agent on a model that it
        has a key for.
      </p>
      {files.length > 0 && (
        <div class="row">
          <span class="faint">Or start with the team of</span>
          {files.map((file) => (
            <Button class="mono" title={file} act={() => start(file)}>
              {baseName(file)}
            </Button>
          ))}
        </div>
      )}
    </>
  );
}

function Flow({ team }: { team: Scenario }) {
  const stages = stagesOf(team);
  return (
    <>
      <h2>Flow</h2>
      {stages ? (
        <>
          <div class="fields">
            {STAGES.map((stage) => (
              <Field label={stage[0].toUpperCase() + stage.slice(1)}>
                <Select
                  label={stage}
                  value={stages[stage] ?? ""}
                  options={[["", "Nobody"], ...Object.keys(team.agents)]}
                  choose={(agent) => edit(withStages(team, { [stage]: agent }))}
                />
              </Field>
            ))}
          </div>
          <label>
            <input
              type="checkbox"
              disabled={!stages.plan}
              checked={stages.isApproved}
              onChange={() => edit(withStages(team, { isApproved: !stages.isApproved }))}
            />{" "}
            Wait for me to approve the plan
          </label>
        </>
      ) : (
        <div class="row">
          <span>This team has a flow of its own: {Object.keys(team.flow ?? {}).join(", ")}.</span>
          <Button act={() => edit({ ...team, flow: undefined })}>Use plan, execute and review</Button>
        </div>
      )}
    </>
  );
}
