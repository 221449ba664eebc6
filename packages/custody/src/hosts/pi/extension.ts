// Puts the parts together for one session of pi.
import { Effect } from "../../effect.ts"
import { definitionOf, mendInput } from "../../agent/input.ts"
import { textOf } from "../../agent/Reply.ts"
import { terminalTools } from "../../agent/tools/all.ts"
import { bashInCustody, makeLauncher } from "./bash.ts"
import { makeSessionRuntime, type SessionRuntime } from "./SessionRuntime.ts"
import { Guards } from "./Guards.ts"
import type { Pi, PiContext, PiLibrary, PiTool, PiToolResult } from "./host.ts"
import { showList } from "./list.ts"
import { openMessages, type SendMessage, warn } from "./messages.ts"
import { settingsOf } from "./settings.ts"

const resultOf = (texts: ReadonlyArray<string>, terminal: string | undefined): PiToolResult => ({
  content: texts.map((text) => ({ type: "text", text })),
  details: terminal === undefined ? {} : { terminal },
})

const piTerminalTools = (custody: SessionRuntime, guards: Guards): ReadonlyArray<PiTool<unknown>> =>
  terminalTools.map((tool) => ({
    ...definitionOf(tool, custody.traits),
    label: tool.name,
    prepareArguments: (input) => mendInput(tool, input),
    annotations: { readOnlyHint: tool.onlyReads === true },
    execute: async (id, input, signal, onUpdate, context) => {
      const reply = await custody.call(tool, input, {
        signal,
        permission: guards.permission(id, context),
        progress: ({ terminal, output }) => Effect.sync(() => onUpdate?.(resultOf([output], terminal))),
      })
      return resultOf([textOf(reply), ...(reply.notes ?? [])], reply.job?.id)
    },
  }))

/** Replaces pi's own `bash` and adds the terminal tools. Any other `bash` may be a sandbox, and is left alone. */
const takeOver = (pi: Pi, library: PiLibrary, context: PiContext, send: SendMessage): SessionRuntime | undefined => {
  const source = pi.getAllTools().find(({ name }) => name === "bash")?.sourceInfo
  if (source === undefined) return undefined
  if (source.source !== "builtin") {
    warn(context, `effect-custody is off, because ${source.path} has replaced bash, and terminals would bypass it.`)
    return undefined
  }

  const settings = settingsOf(pi.getSettings(), (warning) => warn(context, warning))
  const custody = makeSessionRuntime(context, settings, send)
  const launcher = makeLauncher(pi, library, context.cwd)
  const guards = new Guards(pi, launcher, bashInCustody(custody, launcher))
  const defaultActive = pi.getActiveTools().includes("bash")
  // This keeps `bash` on or off, as the user has it.
  pi.registerTool({ ...guards.bash, defaultActive: false })
  for (const tool of piTerminalTools(custody, guards)) pi.registerTool({ ...tool, defaultActive })
  pi.registerCommand("terminals", {
    description: "List the background terminals, to read, answer or stop one",
    handler: (_, { ui }) => custody.runtime.runPromise(showList(ui, library)),
  })
  return custody
}

export const load = (pi: Pi, library: PiLibrary): void => {
  let custody: SessionRuntime | undefined
  const send = openMessages(pi, library)
  // By then every other extension has had its chance to replace `bash`.
  pi.on("resources_discover", (_, context) => {
    custody ??= takeOver(pi, library, context, send)
  })
  pi.on("session_shutdown", () => custody?.runtime.dispose())
}
