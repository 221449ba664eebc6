import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { Effect } from "effect"
import { PtyCapture } from "effect-custody"
import { need } from "../../support/machine.ts"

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

export const pathOf = (context, program) => {
  need(context, program)
  return execFileSync("sh", ["-c", 'command -v "$0"', program], { encoding: "utf8" }).trim()
}

let python

/** Runs one function of program.py. `python3` may be a version manager's script, which needs the host's variables. */
export const program = (context, name, rest = {}) => {
  need(context, "python3")
  python ??= execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim()
  return captureApproved({ executable: python, args: ["-IS", join(import.meta.dirname, "program.py"), name], ...rest })
}

export const dataOf = ({ frames }, type = "output") =>
  frames.flatMap((frame) => (frame.type === type ? [frame.data] : [])).join("")

export const pidsIn = (text) => [...text.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid))
