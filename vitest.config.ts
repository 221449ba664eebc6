// Vitest and editors look only for a file of this name.
export { default } from "./vitest.workspace.ts"
