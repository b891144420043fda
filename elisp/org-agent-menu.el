;;; org-agent-menu.el --- Every command of org-agent in one menu -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the transient `org-agent-menu'.  No key is bound to it: that is
;; the user's to choose.

;;; Code:

(require 'transient)
(require 'org-agent)
(require 'org-agent-install)
(require 'org-agent-link)
(require 'org-agent-proposals)

(defun org-agent-menu--status ()
  "Return the heading of the menu, with the state of the agent."
  (concat (propertize "org-agent" 'face 'transient-heading) "  "
          (cond ((not org-agent-mode) "is off")
                (org-agent-install-progress (concat "is being built: " org-agent-install-progress))
                (t (pcase org-agent-link-state
                     ('nil "is not built yet")
                     ('ready "is on")
                     ('starting "is starting")
                     (_ "has no kernel"))))))

(defun org-agent-menu--review ()
  "Return the label of the review, with the number of proposals that wait."
  (let ((count (length (ignore-errors (org-agent-proposals)))))
    (if (zerop count) "Review" (format "Review (%d)" count))))

;;;###autoload
(defun org-agent-customize ()
  "Show org-agent's options and faces in Customize."
  (interactive)
  (customize-group 'org-agent))

;;;###autoload (autoload 'org-agent-menu "org-agent-menu" "Choose one of org-agent's commands." t)
(transient-define-prefix org-agent-menu ()
  "Choose one of org-agent's commands."
  [:description
   org-agent-menu--status
   ["File"
    ("r" org-agent-review :description org-agent-menu--review)
    ("i" "Inbox" org-agent-file-inbox)
    ("z" "Sweep" org-agent-sweep)
    ("w" "Refile" org-agent-refile)
    ("u" "Undo" org-agent-undo)
    ("j" "Journal" org-agent-journal)
    ("J" "By caller" org-agent-callers)
    ("F" "File alone" org-agent-file-alone)]
   ["Ask, teach"
    ("s" "Search" org-agent-search)
    ("L" "Related" org-agent-related)
    ("a" "Ask" org-agent-ask)
    ("d" "Do" org-agent-do)
    ("v" "Resume" org-agent-resume)
    ("k" "Cancel" org-agent-cancel)
    ("t" "Teach" org-agent-teach)
    ("S" "Skills" org-agent-skills)
    ("P" "SOUL.org" org-agent-soul)]
   ["Your day"
    ("n" "What now?" org-agent-now)
    ("T" "Timesheet" org-agent-timesheet)
    ("x" "Run a skill" org-agent-run-skill)
    ("y" "Weekly review" org-agent-weekly-review)
    ("p" "Report" org-agent-report)
    ("l" "List" org-agent-routines)
    ("+" "Add" org-agent-add-routines)
    ("A" "Approve" org-agent-approve-routines)]
   ["Models"
    ("c" "Connect" org-agent-connect)
    ("C" "Consent" org-agent-consent)
    ("e" "Sent" org-agent-sent)
    ("U" "Usage" org-agent-usage)
    ("X" "Purge" org-agent-purge)]
   ["Set up"
    ("o" "On or off" org-agent-mode)
    ("R" "Restart" org-agent-restart)
    ("D" "Doctor" org-agent-doctor)
    ("W" "Welcome" org-agent-welcome)
    ("O" "Options" org-agent-customize)
    ("m" "Manual" org-agent-manual)]])

(provide 'org-agent-menu)
;;; org-agent-menu.el ends here
