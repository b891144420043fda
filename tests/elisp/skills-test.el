;;; skills-test.el --- Writing, listing and teaching skills in the real mode -*- lexical-binding: t; no-byte-compile: t -*-

(require 'mode-fixture)
(require 'org-agent-flymake)
(require 'org-agent-skills)
(require 'org-agent-teach)

(defun skills-tagger (tag)
  (concat "* Tag\n:PROPERTIES:\n:ON: capture\n:MAY: set_tags\n:END:\n#+begin_src python\n"
          "def propose(event, org):\n"
          "    return [{'op': 'set_tags', 'target': event.entry, 'add': [" tag "]}]\n#+end_src\n"))

(defun skills-row (name)
  "Open the list on the skill NAME, and return its line."
  (org-agent-skills)
  (goto-char (point-min))
  (while (not (or (eobp) (equal (tabulated-list-get-id) name))) (forward-line))
  (replace-regexp-in-string " +" " " (buffer-substring-no-properties (point) (line-end-position))))

(defun skills-press (name keys)
  "Press KEYS on the skill NAME, and return the last message."
  (skills-row name)
  (cl-letf* ((said nil)
             ((symbol-function 'yes-or-no-p) #'always)
             ((symbol-function 'display-message-or-buffer) (lambda (text &rest _) (setq said text))))
    (execute-kbd-macro (kbd keys))
    said))

(ert-deftest skills-are-written-checked-listed-and-taught ()
  (mode-with-tree nil
    (let ((org-agent-memory-root (mode-path "agent"))
          (org-agent-skill-settings '((readonly tag locked))))
      (mode-write "agent/skills/synced.org" (skills-tagger "'synced'"))
      (mode-write "locked.org" "* Will :locked:\n")
      (mode-start)
      ;; What came by sync waits; what is saved here does not.
      (should (equal (skills-row "synced") "synced waiting yours wants set_tags"))
      (skills-press "synced" "a")
      (should (equal (skills-row "synced") "synced on yours set_tags"))
      (skills-press "synced" "d")
      (should (string-prefix-p "synced off" (skills-row "synced")))
      (with-current-buffer (mode-buffer "agent/skills/mine.org")
        (insert (skills-tagger "'one'"))
        (save-buffer)
        (mode-until (save-current-buffer (string-prefix-p "mine on" (skills-row "mine"))))
        (erase-buffer)
        (insert (skills-tagger "event.entry.titl"))
        (flymake-start)
        (let ((fault (car (mode-until (flymake-diagnostics)))))
          (should (string-match-p "titl" (flymake-diagnostic-text fault)))
          (should (= 8 (line-number-at-pos (flymake-diagnostic-beg fault))))))
      (should (string-prefix-p "mine on" (skills-row "mine")))
      (with-current-buffer org-agent-log-buffer
        (should-not (string-match-p "mine.org" (buffer-string))))
      (with-current-buffer (mode-buffer "agent/skills/mine.org") (save-buffer))
      (should (string-match-p "\\`mine last good yours set_tags line 8: " (skills-row "mine")))
      (mode-capture "Water it")
      (mode-until (string-match-p "Water it +:one:$" (mode-text "inbox.org")))
      (mode-settle)
      (should (string-prefix-p "mine last good yours 1 " (skills-row "mine")))
      ;; A dry run is on the entry that the list was opened from.
      (delete-other-windows)
      (switch-to-buffer (mode-buffer "locked.org"))
      (should (string-match-p "mine would:\n.*one" (skills-press "mine" "t")))
      (should (string-match-p "is tagged locked" (skills-press "readonly" "t")))
      (should (equal (mode-text "locked.org") "* Will :locked:\n"))
      (skills-press "policy" "e")
      (should (equal buffer-file-name (mode-path "agent/skills/policy.org")))
      (save-buffer)
      (mode-until (string-prefix-p "policy on yours" (skills-row "policy")))
      (org-agent-teach "Never on Mondays")
      (with-current-buffer (mode-until (get-buffer "never-on-mondays.org"))
        (should-not (file-exists-p buffer-file-name))
        (save-buffer))
      (should (equal (skills-row "never-on-mondays") "never-on-mondays on yours rule")))))

(ert-deftest skills-acceptance-counts-only-the-users-answers ()
  (should (equal (org-agent-skills--acceptance
                  "a" '((:skill "a" :result "applied" :approved t) (:skill "a" :result "applied")
                        (:skill "a" :result "rejected") (:skill "a" :result "proposed")
                        (:skill "b" :result "rejected")))
                 "50% of 2")))

;;; skills-test.el ends here
