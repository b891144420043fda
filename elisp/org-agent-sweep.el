;;; org-agent-sweep.el --- Choose a list to sweep -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the commands `org-agent-sweep' and `org-agent-file-inbox', and
;; the functions by which other code opens a sweep.  The named lists are the
;; skills' own: Emacs knows none of them but the inbox.

;;; Code:

(require 'org-agent-position)
(require 'org-agent-refile)
(require 'org-agent-request)
(require 'org-agent-search)
(require 'org-agent-sweep-list)
(require 'org-agent-triage)
(require 'org-agent-ui)

(defvar org-agenda-bulk-marked-entries)

(defvar org-agent-sweep--match-history nil
  "The matches that have been swept.")

;;;; Lists

;;;###autoload
(defun org-agent-sweep-entries (title positions)
  "Sweep the entries at POSITIONS, as a list with this TITLE.
Each is a plist of a :file, a :line and the text of the :heading there.
A plan's target, or the address of an org-agent link, may stand for one."
  (org-agent-triage-open
   (org-agent-sweep-list-create
    :title title :fixed t
    :source (lambda (then _failed) (funcall then (list :items (append positions nil)))))))

(defun org-agent-sweep--unfinished ()
  "Return the lists that the user has started on and left, the latest first."
  (seq-filter (lambda (sweep)
                (and (org-agent-sweep-list-ahead sweep) (org-agent-sweep-list-behind sweep)))
              org-agent-sweep-list-recent))

(defun org-agent-sweep--inbox (scope)
  "Return the list of what waits to be filed, under SCOPE or else in the inboxes."
  (org-agent-sweep-list-create
   :title (if scope (plist-get scope :file) "inbox")
   :filing (if scope t 'inbox)
   :source (lambda (then failed)
             (org-agent-refile-ask
              "backlog" scope :waiting
              (lambda (answer)
                (if answer (funcall then (list :items (plist-get answer :waiting)))
                  (funcall failed "that entry is not in the files that org-agent reads")))
              failed))))

(defun org-agent-sweep-named-list (name)
  "Return the inbox or the list that a skill has under NAME, not yet read."
  (if (equal name "inbox")
      (org-agent-sweep--inbox nil)
    (org-agent-sweep-list-create
     :title name
     :source (lambda (then failed)
               (org-agent-refile-ask "sweep" nil :items then failed (list :name name))))))

(defun org-agent-sweep--search ()
  "Ask for words, and sweep the entries that have them or mean the same."
  (org-agent-search-sweep-found "Sweep what is found for: "))

(defun org-agent-sweep--match ()
  "Ask for a match, and sweep the entries of the agenda files that fit it."
  (let ((query (read-string "Sweep the match: " nil 'org-agent-sweep--match-history)))
    (org-agent-sweep-entries query (org-agent-request-now 'match (list :query query :positions t)))))

(defun org-agent-sweep--agenda-positions ()
  "Return the positions of the agenda's marked lines, or else of all its lines."
  (if org-agenda-bulk-marked-entries
      (org-agent-position-selection)
    (save-excursion
      (goto-char (point-min))
      (cl-loop until (eobp)
               for marker = (and (not (invisible-p (point))) (org-agent-position-marker))
               when (and marker (marker-buffer marker) (org-agent-position marker)) collect it
               do (forward-line)))))

(defun org-agent-sweep--agenda ()
  "Sweep the marked lines of the agenda, or else all of them."
  (org-agent-sweep-entries "agenda" (org-agent-sweep--agenda-positions)))

;;;; Commands

(defun org-agent-sweep--choices ()
  "Return what can be swept now, each as a name, what it is, and a function."
  (let ((answers (plist-get (org-agent-request-now 'perceive '(:kind "sweep")) :answers)))
    `(,@(and (derived-mode-p 'org-agenda-mode)
             `(("agenda" "the lines of this agenda" org-agent-sweep--agenda)))
      ,@(mapcar (lambda (sweep)
                  (list (concat "resume " (org-agent-sweep-list-title sweep))
                        (concat "go on at " (org-agent-sweep-list-progress sweep))
                        (apply-partially #'org-agent-triage-open sweep)))
                (org-agent-sweep--unfinished))
      ("inbox" "what waits to be filed" org-agent-file-inbox)
      ,@(seq-sort-by
         #'car #'string<
         (cl-loop for answer in answers
                  append (cl-loop for each in (and (listp answer) (plist-get answer :lists))
                                  for name = (plist-get each :name)
                                  collect (list name (or (plist-get each :about) "")
                                                (apply-partially #'org-agent-sweep name)))))
      ("search" "what some words find" org-agent-sweep--search)
      ("match" "what fits a match, such as home/TODO" org-agent-sweep--match))))

(defun org-agent-sweep--choose ()
  "Ask for a list, and sweep it."
  (let* ((choices (org-agent-sweep--choices))
         (completion-extra-properties
          (list :annotation-function
                (lambda (name)
                  (concat (make-string (max 2 (- 18 (string-width name))) ?\s)
                          (cadr (assoc name choices))))))
         (name (org-agent-ui-listing
                 (completing-read (format-prompt "Sweep" (caar choices))
                                  (org-agent-ui-table (mapcar #'car choices))
                                  nil t nil nil (caar choices)))))
    (let (completion-extra-properties) (funcall (nth 2 (assoc name choices))))))

;;;###autoload
(defun org-agent-sweep (&optional name)
  "Go through a list of entries, and deal with each by one key.
Ask which list, or sweep the marked lines if this is an agenda that has any.
From Lisp, NAME is that of a skill's list, such as \"overdue\"."
  (interactive)
  (cond (name (org-agent-triage-open (org-agent-sweep-named-list name)))
        ((and (derived-mode-p 'org-agenda-mode) org-agenda-bulk-marked-entries)
         (org-agent-sweep--agenda))
        (t (org-agent-sweep--choose))))

;;;###autoload
(defun org-agent-file-inbox (&optional here)
  "Go through the entries that wait in your inboxes, and file each with one key.
With the prefix argument HERE, go through the children of the entry at
point instead or, before the first heading, those of the file."
  (interactive "P")
  (org-agent-triage-open (org-agent-sweep--inbox (and here (org-agent-position-at-point)))))

(provide 'org-agent-sweep)
;;; org-agent-sweep.el ends here
