// A typed line runs inside whatever its terminal was started in. That must be no less than `shell` would put around it.
import { Effect, Equal } from "../../../effect.ts"
import type { Refused } from "../../../model/errors.ts"
import type { Launch } from "../../../model/Plan.ts"
import { shellOf } from "../launch.ts"
import type { Project } from "../Project.ts"
import { wrapAll } from "../wraps.ts"
import { type ApprovedInvocation, unquoted } from "./dryRun.ts"

/** Any other may be a shim that a hook has put in the shell's place. */
const isPlainShell = (shell: string): boolean =>
  shell === process.env.SHELL || /^(?:\/usr(?:\/local)?|\/opt\/homebrew)?\/bin\/(?:ba|da|k|z)?sh$/.test(shell)

/** These variables put a library or a proxy between a program and the system, and so may be a guard. */
const confining = /^(?:LD_PRELOAD|DYLD_INSERT_LIBRARIES|(?:ALL|HTTPS?)_PROXY)$/i

/** Whether what a plugin has put before and after the line also stands before and after the terminal's own script. */
export const hasSameFrame = (script: string, line: string, rewritten: string): boolean => {
  const [own, text, whole] = [unquoted(script), unquoted(line), unquoted(rewritten)]
  for (let at = whole.indexOf(text); at >= 0 && at < whole.length; at = whole.indexOf(text, at + 1)) {
    if (!own.startsWith(whole.slice(0, at))) return false
    if (own.slice(at).endsWith(whole.slice(at + text.length))) return true
  }
  return false
}

/** Says why the line would run outside a guard if it were typed there. It fails if a wrap refuses the line. */
export const whyOutside = Effect.fnUntraced(function* (
  project: Project,
  { argv, cwd, env, inside = { argv, wraps: [] } }: Launch,
  line: string,
  approved: ApprovedInvocation,
): Effect.fn.Return<string | undefined, Refused> {
  const { shell, command } = approved
  if (shell !== inside.argv[0] && !isPlainShell(shell))
    return "Commands now run in a shell that this terminal was not started in."
  if (command !== line && !hasSameFrame(inside.argv.at(-1) ?? "", line, command))
    return "Another plugin rewrites this line, and typed input cannot be rewritten."

  const missing = Object.entries(approved.env).find(
    ([name, value]) => confining.test(name) && value && value !== env[name],
  )
  if (missing !== undefined) return `Commands now get a ${missing[0]} that this terminal was not started with.`

  const asCommand = [...shellOf(approved), command]
  const wrapped = yield* wrapAll(project, asCommand, cwd)
  if (wrapped.inside.wraps.length === 0) return undefined
  // Wraps that give other words each time cannot be compared, so the terminal need only have been changed by each.
  const isInside = Equal.equals((yield* wrapAll(project, inside.argv, cwd)).argv, argv)
    ? hasSameFrame(argv.join(" "), asCommand.join(" "), wrapped.argv.join(" "))
    : wrapped.inside.wraps.every((id) => inside.wraps.includes(id))
  return isInside ? undefined : "Commands now run in a sandbox that this terminal was not started in."
})
