-- Neovim 0.10 and later starts the language server by itself, unless `vim.g.plang_lsp` is false.
local command = vim.g.plang_command or "plang"
if vim.g.plang_lsp == false or vim.fn.has("nvim-0.10") == 0 or vim.fn.executable(command) == 0 then
  return
end

vim.lsp.start({
  name = "plang",
  cmd = { command, "lsp" },
  -- A rename looks here for the files that consult this one.
  root_dir = vim.fs.root(0, ".git"),
  on_attach = function(_, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end,
})
