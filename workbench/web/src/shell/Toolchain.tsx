// What the doctor knows of this machine, and a real call to any one of its CLIs and providers.

import { useState } from "preact/hooks";
import { ask } from "../host/connection";
import type { Finding } from "../host/extension";
import { useAnswer } from "../host/hooks";
import { Await, Button, Field, Header, Status } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { withCode } from "../ui/text";

const KINDS = { cli: "Coding CLIs", provider: "Model providers", runtime: "Local runtimes", sandbox: "Sandbox" };

export function Toolchain() {
  const doctor = useAnswer("troupe/doctor", {});
  const [tests, setTests] = useState<Partial<Record<string, Finding>>>({});
  const test = ({ kind, name }: Finding) =>
    openDialog({
      title: `Test ${name}`,
      verb: "Make the call",
      body: (
        <>
          <p>This makes one short, real call, which may be billed.</p>
          {kind === "provider" && (
            <Field label="Model">
              <input name="model" required defaultValue={`${name}/`} pattern=".+/.+" />
            </Field>
          )}
        </>
      ),
      submit: async ({ model }) => {
        const { findings } = await ask("troupe/doctor", {
          test: true,
          scenario: { agents: { probe: model ? { model } : { cli: name } } },
        });
        setTests({ ...tests, [kind + name]: findings[0] });
      },
    });
  return (
    <>
      <Header title="Toolchain" about="Ready means that a login is there. A test shows that it works.">
        <Button act={() => (setTests({}), doctor.reload?.())}>Check again</Button>
      </Header>
      <div class="page">
        <Await for={doctor}>
          {({ findings }) =>
            Object.entries(KINDS).map(([kind, title]) => (
              <section>
                <h2>{title}</h2>
                <table class="table findings">
                  <tbody>
                    {findings
                      .filter((finding) => finding.kind === kind)
                      .map((found) => {
                        const finding = tests[kind + found.name] ?? found;
                        return (
                          <tr key={found.name}>
                            <th>{found.name}</th>
                            <td>
                              <Status of={finding.status} />
                            </td>
                            <td>
                              <Diagnosis of={finding} />
                            </td>
                            <td class="number">
                              {found.status === "ready" && ["cli", "provider"].includes(kind) && (
                                <Button act={() => test(found)}>Test connection</Button>
                              )}
                            </td>
                          </tr>
                        );
                      })}
                  </tbody>
                </table>
              </section>
            ))
          }
        </Await>
      </div>
    </>
  );
}

export function Diagnosis({ of: { version, detail, fix, tested, status } }: { of: Finding }) {
  const said = [version, detail, tested && status === "ready" && "A real call succeeded."].filter(Boolean).join(" · ");
  return (
    <div class="diagnosis">
      {withCode(said)}
      {fix && <div class="faint">{withCode(fix)}</div>}
    </div>
  );
}
