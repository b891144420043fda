;;; org-agent-commands.el --- Name the commands and their keys without loading them -*- lexical-binding: t -*-

;;; Commentary:

;; This file lists every command with the file that defines it, and defines the
;; keymaps of the package's buffers.  It loads with the package, so that an init
;; file can bind a command or change a keymap, while the code of each command
;; loads on first use.

;;; Code:

(defconst org-agent-commands
  '(("org-agent-agenda" org-agent-agenda)
    ("org-agent-ask" org-agent-ask-visit org-agent-ask-follow-up org-agent-ask-go-on
     org-agent-ask-edit-query org-agent-ask-sweep
     org-agent-ask-toggle org-agent-revise org-agent-resume org-agent-ask)
    ("org-agent-callers" org-agent-callers-undo org-agent-callers-undo-since org-agent-callers)
    ("org-agent-connect" org-agent-connect)
    ("org-agent-consent" org-agent-consent-toggle org-agent-consent-agree org-agent-consent-refuse
     org-agent-consent-quit org-agent-consent)
    ("org-agent-do" org-agent-do)
    ("org-agent-doctor" org-agent-doctor-call org-agent-doctor)
    ("org-agent-gptel" org-agent-gptel-register-tools)
    ("org-agent-install" org-agent-install)
    ("org-agent-journal" org-agent-journal)
    ("org-agent-manual" org-agent-manual)
    ("org-agent-memory" org-agent-move-memory)
    ("org-agent-menu" org-agent-customize org-agent-menu)
    ("org-agent-now" org-agent-now-start org-agent-now-stop org-agent-now-fill org-agent-now-minutes
     org-agent-now-tag org-agent-now-others org-agent-now-visit org-agent-now-undo org-agent-now)
    ("org-agent-purge" org-agent-purge)
    ("org-agent-refile" org-agent-refile org-agent-file-alone)
    ("org-agent-related" org-agent-related-visit org-agent-related-link org-agent-related-insert
     org-agent-related-extract org-agent-related)
    ("org-agent-report" org-agent-report-accept org-agent-report-open org-agent-report-sweep org-agent-report)
    ("org-agent-review" org-agent-review-accept org-agent-review-accept-all org-agent-review-reject
     org-agent-review-reject-because org-agent-review-choose org-agent-review-place
     org-agent-review-date org-agent-review-drop org-agent-review-visit org-agent-review-toggle
     org-agent-review-next org-agent-review-previous org-agent-review-refresh
     org-agent-review-diff org-agent-review-mark org-agent-review)
    ("org-agent-routines" org-agent-approve-routines org-agent-run-skill org-agent-routines
     org-agent-add-routines)
    ("org-agent-search" org-agent-search)
    ("org-agent-skills" org-agent-skills-refresh org-agent-skills-open org-agent-skills-edit
     org-agent-skills-toggle org-agent-skills-approve org-agent-skills-try org-agent-soul
     org-agent-skills)
    ("org-agent-sweep" org-agent-sweep org-agent-file-inbox)
    ("org-agent-sweep-clarify" org-agent-triage-title org-agent-triage-keyword
     org-agent-triage-priority org-agent-triage-effort org-agent-triage-tags org-agent-triage-today
     org-agent-triage-day org-agent-triage-no-date org-agent-triage-deadline
     org-agent-triage-next-action org-agent-triage-clarify)
    ("org-agent-sweep-rule" org-agent-triage-rule)
    ("org-agent-task" org-agent-cancel)
    ("org-agent-teach" org-agent-teach)
    ("org-agent-timesheet" org-agent-timesheet)
    ("org-agent-triage" org-agent-triage-choose org-agent-triage-place org-agent-triage-project
     org-agent-triage-done org-agent-triage-archive org-agent-triage-skip org-agent-triage-back
     org-agent-triage-toggle-dates org-agent-triage-visit org-agent-triage-refresh
     org-agent-triage-cancel org-agent-triage-someday org-agent-triage-merge org-agent-triage-rest
     org-agent-triage-fix-rest org-agent-triage-spread org-agent-triage-leave)
    ("org-agent-undo" org-agent-undo)
    ("org-agent-usage" org-agent-usage org-agent-sent)
    ("org-agent-weekly" org-agent-weekly-review)
    ("org-agent-welcome" org-agent-welcome))
  "The commands of the package, as (FILE COMMAND...).")

;; On a plain `load-path', nothing has read the autoload cookies.
(pcase-dolist (`(,file . ,commands) org-agent-commands)
  (dolist (command commands)
    (unless (fboundp command)
      (autoload command file nil t)
      ;; Help evaluates this form, and so shows the real documentation.
      (put command 'function-documentation
           `(progn (require ',(intern file)) (documentation (symbol-function ',command) t))))))

(unless (fboundp 'org-agent-sweep-entries) (autoload 'org-agent-sweep-entries "org-agent-sweep"))

;;;; Keymaps

(defun org-agent-commands--keymap (&rest bindings)
  "Return a keymap of BINDINGS, which alternate keys and commands."
  (let ((map (make-sparse-keymap)))
    (while bindings (define-key map (kbd (pop bindings)) (pop bindings)))
    map))

(defun org-agent-commands--own-keymap (&rest bindings)
  "Return a keymap of BINDINGS that takes no keys from the parent mode.
Those of `special-mode' would take h and SPC from Evil."
  (let ((map (apply #'org-agent-commands--keymap bindings)))
    (set-keymap-parent map (make-sparse-keymap))
    map))

(defvar org-agent-agenda-proposal-map
  (org-agent-commands--keymap "RET" 'org-agent-review "<mouse-2>" 'org-agent-review)
  "The keys on a proposal's line in the agenda.")

(defvar org-agent-ask-mode-map
  (org-agent-commands--own-keymap
   "f" 'org-agent-ask-follow-up "a" 'org-agent-ask "c" 'org-agent-cancel
   "C-c C-k" 'org-agent-cancel "RET" 'org-agent-ask-visit "C-c C-o" 'org-agent-ask-visit
   "n" #'forward-button "p" #'backward-button "TAB" 'org-agent-ask-toggle
   "o" 'org-agent-ask-go-on "s" 'org-agent-resume
   "E" 'org-agent-ask-edit-query "S" 'org-agent-ask-sweep
   "A" 'org-agent-review-accept "r" 'org-agent-review-reject "R" 'org-agent-review-reject-because
   "e" 'org-agent-revise "D" 'org-agent-review-diff "u" 'org-agent-undo
   "q" #'quit-window "?" #'describe-mode)
  "The keys of the conversation.")

(defvar org-agent-callers-mode-map
  (org-agent-commands--own-keymap
   "u" 'org-agent-callers-undo "U" 'org-agent-callers-undo-since "n" #'next-line
   "p" #'previous-line "g" #'revert-buffer "q" #'quit-window)
  "The keys of the list of a caller's plans.")

(defvar org-agent-consent-mode-map
  (org-agent-commands--keymap
   "SPC" 'org-agent-consent-toggle "RET" 'org-agent-consent-toggle
   "C-c C-c" 'org-agent-consent-agree "C-c C-k" 'org-agent-consent-refuse
   "q" 'org-agent-consent-quit)
  "The keys of the list of files.")

(defvar org-agent-doctor-mode-map
  (org-agent-commands--keymap
   "g" #'revert-buffer "t" 'org-agent-doctor-call "q" #'quit-window "TAB" #'forward-button)
  "The keys of the findings.")

(defvar org-agent-now-mode-map
  (org-agent-commands--own-keymap
   "1" 'org-agent-now-start "2" 'org-agent-now-start "3" 'org-agent-now-start
   "o" 'org-agent-now-stop "f" 'org-agent-now-fill "m" 'org-agent-now-minutes
   "t" 'org-agent-now-tag "s" 'org-agent-now-others "T" 'org-agent-timesheet
   "RET" 'org-agent-now-visit "n" #'forward-button "p" #'backward-button "u" 'org-agent-now-undo
   "g" #'revert-buffer "q" #'quit-window "?" #'describe-mode)
  "The keys of `org-agent-now'.")

(defvar org-agent-related-mode-map
  (org-agent-commands--own-keymap
   "RET" 'org-agent-related-visit "l" 'org-agent-related-link "i" 'org-agent-related-insert
   "x" 'org-agent-related-extract "n" #'forward-button "p" #'backward-button "u" 'org-agent-undo
   "g" #'revert-buffer "q" 'org-agent-related "?" #'describe-mode)
  "The keys of the related window.")

(defvar org-agent-report-mode-map
  (org-agent-commands--keymap "RET" 'org-agent-report-open "n" 'org-next-link "p" 'org-previous-link
                              "a" 'org-agent-report-accept
                              "s" 'org-agent-report-sweep "r" 'org-agent-review "q" #'quit-window)
  "The keys of a report.")

(defvar org-agent-review-mode-map
  (org-agent-commands--own-keymap
   "a" 'org-agent-review-accept "A" 'org-agent-review-accept-all "r" 'org-agent-review-reject
   "R" 'org-agent-review-reject-because "w" 'org-agent-review-place
   "t" 'org-agent-review-date "d" 'org-agent-review-drop "u" 'org-agent-undo
   "n" 'org-agent-review-next "p" 'org-agent-review-previous "RET" 'org-agent-review-visit
   "D" 'org-agent-review-diff "e" 'org-agent-revise "m" 'org-agent-review-mark
   "TAB" 'org-agent-review-toggle "g" 'org-agent-review-refresh "q" #'quit-window
   "?" #'describe-mode "1" 'org-agent-review-choose "2" 'org-agent-review-choose
   "3" 'org-agent-review-choose "4" 'org-agent-review-choose "5" 'org-agent-review-choose
   "6" 'org-agent-review-choose "7" 'org-agent-review-choose "8" 'org-agent-review-choose
   "9" 'org-agent-review-choose)
  "The keys of the review.")

(defvar org-agent-skills-mode-map
  (org-agent-commands--own-keymap
   "RET" 'org-agent-skills-open "e" 'org-agent-skills-edit "d" 'org-agent-skills-toggle
   "a" 'org-agent-skills-approve "t" 'org-agent-skills-try "+" 'org-agent-teach
   "s" 'org-agent-soul "n" #'next-line "p" #'previous-line "S" #'tabulated-list-sort
   "g" 'org-agent-skills-refresh "q" #'quit-window "?" #'describe-mode)
  "The keys of the list of skills.")

(defvar org-agent-timesheet-mode-map
  (org-agent-commands--own-keymap "T" 'org-agent-timesheet "g" #'revert-buffer "q" #'quit-window)
  "The keys of a timesheet.")

(defvar org-agent-triage-mode-map
  (org-agent-commands--own-keymap
   "w" 'org-agent-triage-place "p" 'org-agent-triage-project "s" 'org-agent-triage-skip
   "d" 'org-agent-triage-done "$" 'org-agent-triage-archive "b" 'org-agent-triage-back
   "u" 'org-agent-triage-back "t" 'org-agent-triage-toggle-dates
   "RET" 'org-agent-triage-visit "g" 'org-agent-triage-refresh "q" 'org-agent-triage-leave
   "Q" #'quit-window "+" 'org-agent-triage-next-action
   "?" #'describe-mode "1" 'org-agent-triage-choose "2" 'org-agent-triage-choose
   "3" 'org-agent-triage-choose "4" 'org-agent-triage-choose "5" 'org-agent-triage-choose
   "." 'org-agent-triage-today ">" 'org-agent-triage-day "-" 'org-agent-triage-no-date
   "z" 'org-agent-triage-someday "x" 'org-agent-triage-cancel "m" 'org-agent-triage-merge
   "!" 'org-agent-triage-rest "A" 'org-agent-triage-fix-rest "=" 'org-agent-triage-spread
   "c" 'org-agent-triage-clarify "r" 'org-agent-triage-title "T" 'org-agent-triage-keyword
   "," 'org-agent-triage-priority "e" 'org-agent-triage-effort "#" 'org-agent-triage-tags
   "D" 'org-agent-triage-deadline "R" 'org-agent-triage-rule)
  "The keys of a sweep, the inbox's included.")

(defvar org-agent-welcome-mode-map
  (org-agent-commands--keymap
   "b" 'org-agent-install "m" 'org-agent-move-memory "c" 'org-agent-connect
   "r" 'org-agent-add-routines "d" 'org-agent-doctor "i" 'org-agent-manual
   "?" 'org-agent-menu "q" #'quit-window "TAB" #'forward-button)
  "The keys of the page.")

(provide 'org-agent-commands)
;;; org-agent-commands.el ends here
