// The repository as a stranger first has it, with nothing installed or built.
import { cpSync, existsSync } from "node:fs"
import { join } from "node:path"
import { root } from "../support/machine.ts"
import { run } from "./consumer.ts"

/** It is a copy of the working tree, so that what is not yet committed is tested too. */
export const plainClone = async (folder) => {
  const files = (await run(root, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0")
  for (const file of files)
    if (file !== "" && existsSync(join(root, file))) cpSync(join(root, file), join(folder, file))
  const git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Copy"]]) await run(folder, [...git, ...args])
  return folder
}
