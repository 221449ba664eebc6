// The `/terminals` command: the user picks a running terminal, sees its last output, and stops or answers it.
import { Effect, Redacted } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { TerminalInfo } from "../../model/listing.ts"
import { TerminalManager } from "../../TerminalManager.ts"
import { brief, labelOf, stateOf } from "../../agent/describe.ts"
import type { ToolFailure } from "../../agent/host.ts"
import { SessionAgent } from "./SessionRuntime.ts"
import type { PiLibrary, Ui } from "./host.ts"

/** Asks the user for a line, and draws a star for each character. It gives `undefined` if they press Escape. */
const askMasked = (ui: Ui, { Input, Text }: PiLibrary, title: string): Promise<string | undefined> =>
  ui.custom<string | undefined>((_tui, _theme, _keys, done) => {
    // The editor takes the keys and any paste, but is never drawn.
    const editor = new Input()
    editor.onSubmit = done
    editor.onEscape = () => done(undefined)
    return {
      handleInput: (data) => editor.handleInput(data),
      invalidate: () => {},
      render: (width) => {
        const stars = "*".repeat(editor.getValue().length)
        return new Text(`${title}\nYour answer (Enter sends it, Escape cancels): ${stars}`, 1, 1).render(width)
      },
    }
  })

const rowOf = (info: TerminalInfo, isAsking: boolean): string => {
  const facts = [...(info.ports ?? []).map((port) => `port ${port}`), ...(isAsking ? ["waits for your answer"] : [])]
  return `${[labelOf(info), ...facts].join(", ")}: ${brief(info.command)}`
}

const manage = Effect.fnUntraced(function* (
  ui: Ui,
  library: PiLibrary,
  job: Job,
  row: string,
): Effect.fn.Return<void, ToolFailure, SessionAgent> {
  const { controls } = yield* SessionAgent
  const requestNow = Effect.map(controls.requests, (requests) => requests.find((open) => open.job.id === job.id))
  const request = yield* requestNow
  const tail = (yield* job.tail(10)).text.trimEnd().split("\n").map(brief)
  const title = [row, ...tail.map((line) => `| ${line}`), ...(request ? [`The model asks: ${request.message}`] : [])]
  const actions = [...(request ? ["Answer", "Decline"] : []), "Stop", "Close"]
  const action = yield* Effect.promise(() => ui.select(title.join("\n"), actions))

  if (action === "Stop") {
    const result = yield* job.stop()
    ui.notify(`${labelOf(result)} ${stateOf(result)}.`, "info")
  } else if (action === "Decline") yield* controls.answer(job, "declined")
  else if (action === "Answer") {
    const line = yield* Effect.promise(() => askMasked(ui, library, title.join("\n")))
    if (line === undefined) return
    // The model may have moved on to another prompt while the user typed.
    if ((yield* requestNow) !== request) return ui.notify("The question has changed, so nothing was sent.", "warning")
    yield* controls.answer(job, { line: line === "" ? line : Redacted.make(line) })
  }
})

export const showList = (ui: Ui, library: PiLibrary): Effect.Effect<void, never, SessionAgent | TerminalManager> =>
  Effect.gen(function* () {
    const terminals = yield* TerminalManager
    const { controls } = yield* SessionAgent
    const asking = new Set((yield* controls.requests).map(({ job }) => job.id))
    const running = (yield* terminals.list()).filter(({ status }) => status === "running")
    if (running.length === 0) return ui.notify("No terminals are running.", "info")
    const ids = new Map(running.map((info) => [rowOf(info, asking.has(info.id)), info.id]))
    const row = yield* Effect.promise(() => ui.select("Terminals", [...ids.keys()]))
    const id = ids.get(row ?? "")
    if (row !== undefined && id !== undefined) yield* manage(ui, library, yield* terminals.get(id), row)
  }).pipe(Effect.catch(({ message }) => Effect.sync(() => ui.notify(message, "error"))))
