// Shows the user how many terminals run, in pi's footer, and what the model has asked of them, above the editor.
import { Effect, type Scope, Stream } from "../../effect.ts"
import { TerminalManager } from "../../TerminalManager.ts"
import type { UserControls } from "../../agent/UserControls.ts"
import type { Ui } from "./host.ts"

const key = "effect-custody"

const draw = (ui: Ui, count: number, requests: ReadonlyArray<string>): void => {
  ui.setStatus(key, count === 0 ? undefined : `${count} terminal${count === 1 ? "" : "s"} (/terminals)`)
  ui.setWidget(key, requests.length === 0 ? undefined : requests)
}

/** Keeps both up to date until the scope closes, and then clears them. */
export const showStatus = Effect.fnUntraced(function* (
  ui: Ui,
  controls: UserControls,
): Effect.fn.Return<void, never, TerminalManager | Scope.Scope> {
  const terminals = yield* TerminalManager
  const state = Effect.map(controls.requests, (requests) => ({
    count: terminals.snapshot().filter(({ status }) => status === "running").length,
    requests: requests.map(({ job, message }) => `Answer ${job.id} with /terminals: ${message}`),
  }))
  yield* Effect.addFinalizer(() => Effect.sync(() => draw(ui, 0, [])))
  yield* Stream.merge(terminals.events, controls.changes).pipe(
    Stream.mapEffect(() => state),
    Stream.changes,
    Stream.runForEach(({ count, requests }) => Effect.sync(() => draw(ui, count, requests))),
    Effect.forkScoped({ startImmediately: true }),
  )
})
