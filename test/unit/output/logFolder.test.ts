import { readdirSync, renameSync, symlinkSync } from "node:fs"
import { basename, join } from "node:path"
import { expect, it, vi } from "@effect/vitest"
import { Effect } from "effect"
import { scratch } from "../../support/machine.ts"
import { limitsFrom } from "../../../packages/custody/src/model/limits.ts"
import { defaultLogFolder } from "../../../packages/custody/src/output/log/logFolder.ts"
import { makeLogStore } from "../../../packages/custody/src/output/log/LogStore.ts"

it.live("a link in place of the default folder is neither written nor deleted through", () =>
  Effect.gen(function* () {
    const temporary = yield* scratch
    yield* Effect.acquireRelease(
      Effect.sync(() => vi.stubEnv("TMPDIR", temporary)),
      () => Effect.sync(() => vi.unstubAllEnvs()),
    )
    const [folder, elsewhere, reports] = [defaultLogFolder(), join(temporary, "elsewhere"), new Array<string>()]
    const store = yield* makeLogStore(folder, limitsFrom())
    const logOf = (id) => {
      const log = store.open(id, (message) => reports.push(message), 0)
      log.append(Buffer.from(id))
      log.close()
      return log
    }
    const first = logOf("job-1")
    const name = basename(first.path)
    renameSync(folder, elsewhere)
    symlinkSync(elsewhere, folder)

    expect(logOf("job-2").slice(0, 100).bytes.toString()).toBe("job-2")
    store.discard(first)
    expect([readdirSync(elsewhere), reports]).toEqual([[name], [expect.stringContaining("is a link")]])
  }),
)
