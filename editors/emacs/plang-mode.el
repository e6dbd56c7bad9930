;;; plang-mode.el --- Major mode for plang and ProbLog programs  -*- lexical-binding: t -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "28.1"))
;; Keywords: languages

;;; Commentary:

;; Highlighting, comments, indentation, `plang-run' and `plang-format'.
;; M-x eglot starts the language server.

;;; Code:

(require 'compile)
(require 'subr-x)

(defgroup plang nil "Probabilistic logic programs." :group 'languages)

(defcustom plang-command "plang"
  "The plang program: a name on the variable `exec-path', or a full path."
  :type 'string
  :risky t)

(defcustom plang-indent-offset 4
  "How far the body of a clause is indented."
  :type 'natnum)

(defconst plang--declarations
  (split-string "belief|cpt|do|evidence|fluent|joint|likelihood|op|open_predicate|query|sees|utility" "|"))

(defconst plang--word-operators
  (split-string "as|discontiguous|div|dynamic|is|mod|multifile|not|rdiv|rem|table|xor" "|"))

(defconst plang--font-lock-keywords
  `((":-\\|<-\\|-->\\|\\?-\\|\\??::\\|:~" . 'font-lock-keyword-face)
    (,(concat (regexp-opt plang--declarations 'symbols) "(") 1 'font-lock-keyword-face)
    (,(regexp-opt plang--word-operators 'symbols) . 'font-lock-builtin-face)
    ("\\_<[[:upper:]_]\\(?:\\sw\\|\\s_\\)*" . 'font-lock-variable-name-face)
    ("\\_<\\(\\(?:\\sw\\|\\s_\\)+\\)(" 1 'font-lock-function-name-face)
    (,(concat "\\_<0'\\(?:\\\\.\\|''\\|.\\)\\|\\_<0[xob][[:xdigit:]]+\\|"
              "\\(?:\\_<[0-9]+\\.\\|\\.\\|\\_<\\)[0-9]+\\(?:[eE][-+]?[0-9]+\\)?")
     . 'font-lock-constant-face)
    ("[-+*\\^<>=~:?@#&$/;|!]\\|\\.\\." 0 'font-lock-builtin-face keep)))

(defvar plang-mode-syntax-table
  (let ((table (make-syntax-table)))
    (dolist (character (string-to-list "-+^<>=~:?@#&$;|!"))
      (modify-syntax-entry character "." table))
    (modify-syntax-entry ?_ "_" table)
    (modify-syntax-entry ?' "\"" table)
    (modify-syntax-entry ?% "<" table)
    (modify-syntax-entry ?\n ">" table)
    (modify-syntax-entry ?/ ". 14" table)
    (modify-syntax-entry ?* ". 23b" table)
    table))

(defconst plang--propertize
  (syntax-propertize-rules
   ("\\`\\(#\\)!" (1 "<"))
   ;; 0'a is a character's code.  Inside quotes, the same mark closes them.
   ("\\_<0\\('\\(?:\\\\.\\|''\\|.\\)\\)"
    (1 (unless (save-excursion (nth 8 (syntax-ppss (match-beginning 0))))
         (string-to-syntax "_"))))))

(defun plang--indentation ()
  "The column for this line: inside a bracket, in a body, or at a new clause."
  (save-excursion
    (back-to-indentation)
    (if-let* ((bracket (nth 1 (syntax-ppss))))
        (progn (goto-char bracket) (1+ (current-column)))
      (forward-comment (- (point)))
      (if (or (bobp) (eq (char-before) ?.)) 0 plang-indent-offset))))

(defun plang-indent-line ()
  "Indent the current line."
  (interactive)
  (if (<= (current-column) (current-indentation))
      (indent-line-to (plang--indentation))
    (save-excursion (indent-line-to (plang--indentation)))))

(defun plang-run ()
  "Save this program and show its answers."
  (interactive)
  (save-buffer)
  (compile (mapconcat #'shell-quote-argument (list plang-command "run" buffer-file-name) " ")))

(defun plang-format ()
  "Lay this program out with `plang fmt'.  If that refuses, the buffer stays as it is."
  (interactive)
  (let ((program (current-buffer))
        (coding-system-for-read 'utf-8-unix)
        (coding-system-for-write 'utf-8-unix))
    (with-temp-buffer
      (let ((result (current-buffer)))
        (with-current-buffer program
          (unless (eq 0 (call-process-region nil nil plang-command nil result nil "fmt" "-"))
            (user-error "%s" (with-current-buffer result (string-trim (buffer-string)))))
          (save-restriction
            (widen)
            (replace-buffer-contents result)))))))

(defvar plang-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "C-c C-c") #'plang-run)
    (define-key map (kbd "C-c C-f") #'plang-format)
    map))

;;;###autoload
(define-derived-mode plang-mode prog-mode "plang"
  "Major mode for plang and ProbLog programs."
  (setq-local comment-start "% "
              comment-start-skip "\\(?:%+\\|/\\*+\\)\\s-*"
              font-lock-defaults '(plang--font-lock-keywords)
              indent-line-function #'plang-indent-line
              indent-tabs-mode nil
              syntax-propertize-function plang--propertize))

;;;###autoload
(progn
  (defun plang-buffer-p ()
    "Whether this is a `.pl' file with a probability, a soft formula or a table.
Other `.pl' files are left to Perl and Prolog."
    (and (string-suffix-p ".pl" (or buffer-file-name ""))
         (save-excursion
           (re-search-forward
            (concat "^[ \t]*\\(?:[0-9./]+\\|\\?\\|t(.*)\\) *::\\|"
                    "^[ \t]*-?[0-9.]+ *:~\\|^:- *\\(?:cpt\\|joint\\)(")
            nil t))))
  (add-to-list 'magic-mode-alist '(plang-buffer-p . plang-mode))
  (add-to-list 'auto-mode-alist '("\\.\\(?:plang\\|problog\\)\\'" . plang-mode))
  (add-to-list 'interpreter-mode-alist '("plang" . plang-mode)))

(add-to-list 'compilation-error-regexp-alist
             '("^ *--> \\(.+\\):\\([0-9]+\\):\\([0-9]+\\)$" 1 2 3))

(defvar eglot-server-programs)
(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs
               `(plang-mode . ,(lambda (&rest _) (list plang-command "lsp")))))

(provide 'plang-mode)
;;; plang-mode.el ends here
