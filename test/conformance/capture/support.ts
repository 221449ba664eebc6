import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { Effect } from "effect"
import { PtyCapture } from "effect-custody"
import { need } from "../../support/machine.ts"
import { capturable } from "../../support/transports.ts"

export const capture = (scenario, options?) => PtyCapture.use((pty) => pty.capture(scenario, options))

/** Runs a scenario whose executable the layer need not have approved. */
export const captureApproved = (scenario) =>
  Effect.flatMap(PtyCapture.approving([scenario.executable]), (pty) => pty.capture(scenario))

export const sh = (script, rest = {}) => ({
  executable: "/bin/sh",
  args: ["-c", script],
  inheritEnv: ["PATH"],
  ...rest,
})

const find = (script) => spawnSync("sh", ["-c", script], { encoding: "utf8" }).stdout.trim()

/** `python3` may be a version manager's script, which needs the host's variables. */
const paths = {
  python3: find("python3 -c 'import sys; print(sys.executable)'"),
  top: find("command -v top"),
  vim: find("command -v vim"),
}
for (const path of Object.values(paths).filter(Boolean)) capturable.add(path)

export const pathOf = (context, program) => {
  need(context, program)
  return paths[program]
}

/** Runs one function of program.py. */
export const program = (context, name, rest = {}) =>
  captureApproved({
    executable: pathOf(context, "python3"),
    args: ["-IS", join(import.meta.dirname, "program.py"), name],
    ...rest,
  })

export const dataOf = ({ frames }, type = "output") =>
  frames.flatMap((frame) => (frame.type === type ? [frame.data] : [])).join("")

export const pidsIn = (text) => [...text.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid))
