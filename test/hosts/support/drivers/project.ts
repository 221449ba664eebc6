import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { onTestFinished } from "vitest"

/** A folder that goes after the test, and after all that is set up later. */
export const scratchProject = () => {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "custody-project-")))
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }))
  return directory
}
