if exists('b:did_ftplugin')
  finish
endif
let b:did_ftplugin = 1

setlocal commentstring=%\ %s comments=s1:/*,mb:*,ex:*/,:%

" :make fills the quickfix list from `plang check`.
setlocal makeprg=plang\ check\ %:S
let &l:errorformat = '%Eerror: %m,%Wwarning: %m,%Z%*[ ]--> %f:%l:%c,%-G%.%#'

command! -buffer -bar PlangFormat call plang#format()

let b:undo_ftplugin = 'setlocal commentstring< comments< makeprg< errorformat<'
      \ . ' | delcommand PlangFormat'
