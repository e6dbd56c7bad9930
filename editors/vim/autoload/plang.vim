" Lay the buffer out with `plang fmt`. If that refuses, the buffer stays as it is.
function! plang#format() abort
  let l:old = getline(1, '$')
  let l:new = systemlist(shellescape(get(g:, 'plang_command', 'plang')) . ' fmt -', l:old + [''])
  if v:shell_error
    echohl ErrorMsg | echo join(l:new, "\n") | echohl None
  elseif l:new !=# l:old
    let l:view = winsaveview()
    call setline(1, l:new)
    silent call deletebufline('%', len(l:new) + 1, '$')
    call winrestview(l:view)
  endif
endfunction
