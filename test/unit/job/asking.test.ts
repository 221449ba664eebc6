import { expect, it } from "vitest"
import { isAsking } from "../../../packages/custody/src/job/wait/asking.ts"

/** `‸` is the cursor, which is otherwise at the end. */
const asking = (text, fresh = text) => {
  const before = text.split("‸")[0].split("\n")
  const cursor = { row: before.length - 1, col: before.at(-1).length }
  return isAsking({ lines: text.replace("‸", "").split("\n"), cursor, alternate: false }, fresh)
}

it.each([
  "(Pdb) ",
  "... ",
  "Password:",
  "Enter your name:\n",
  "Overwrite? (y/n)\n",
  "Press any key to continue...",
  "? Project name … ",
  "host% ",
  "Waiting for file changes...\n  press h to show help, press q to quit\n",
  "Name: ‸\nTab completes",
  "◇  Name:\n│  demo\n│\n◆  Framework:\n│  ● Vue\n└\n",
])("%j asks", (text) => expect(asking(text)).toBe(true))

it.each([
  "",
  "Starting\n",
  "> await work()\n",
  "Installing...",
  "Downloading 45%",
  "⠋ Building",
  "Compress the files\n",
  "◆  Copied\n│\n◇  Scaffolding\n│\n└\n",
])("%j does not ask", (text) => expect(asking(text)).toBe(false))

it("a question that has been answered does not ask again", () => expect(asking("Continue?\n", "\n")).toBe(false))
