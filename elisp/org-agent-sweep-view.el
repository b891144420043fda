;;; org-agent-sweep-view.el --- Draw the entry that a sweep has come to -*- lexical-binding: t -*-

;;; Commentary:

;; This file fills the buffer of a sweep: one entry, what is known of it, and
;; what the keys would do with it.  It asks the kernel nothing, and its work
;; does not grow with the tree.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-position)
(require 'org-agent-proposals)
(require 'org-agent-sweep-item)
(require 'org-agent-sweep-list)

(defconst org-agent-sweep-view-buffer "*org-agent sweep*"
  "The name of the buffer.")

;;;; Lines

(defun org-agent-sweep-view--face (text face)
  "Return TEXT in FACE."
  (propertize text 'font-lock-face face))

(defun org-agent-sweep-view--width ()
  "Return how many columns a line may have."
  (let ((window (get-buffer-window nil t)))
    (max 40 (1- (if window (window-body-width window) 80)))))

(defun org-agent-sweep-view--line (&rest parts)
  "Insert PARTS as one line that fits the window."
  (insert (truncate-string-to-width (apply #'concat parts) (org-agent-sweep-view--width) nil nil "…")
          "\n"))

(defun org-agent-sweep-view--path (target indent)
  "Return the path of TARGET, to fit a line after INDENT columns."
  (let* ((label (org-agent-position-label target))
         (room (- (org-agent-sweep-view--width) indent))
         (excess (- (string-width label) room))
         (start (max 0 (min 24 (/ room 3)))))
    ;; Of a long path, the end is the place.
    (if (> excess 0)
        (concat (truncate-string-to-width label start) "…"
                (truncate-string-to-width label (string-width label) (+ excess start 1)))
      label)))

(defun org-agent-sweep-view--key (key)
  "Return KEY, a string or a number, in the face of keys."
  (org-agent-sweep-view--face (format "%s" key) 'org-agent-key))

(defun org-agent-sweep-view--insert-keys (&rest hints)
  "Insert a line of HINTS, which are keys and what they do, in turn."
  (org-agent-sweep-view--line
   " " (mapconcat (pcase-lambda (`(,key ,what))
                    (concat (org-agent-sweep-view--key key) " "
                            (org-agent-sweep-view--face what 'shadow)))
                  (seq-partition hints 2) "  ")))

;;;; The entry

(defun org-agent-sweep-view--insert-heading (heading)
  "Insert HEADING, a value of `org-agent-sweep-item-heading', as Org would show it."
  (cl-flet ((part (key format face)
              (when-let* ((value (plist-get heading key)))
                (org-agent-sweep-view--face
                 (format format (if (listp value) (org-make-tag-string value) value)) face))))
    (insert (concat (part :todo "%s " 'org-todo) (part :priority "[#%s] " 'org-priority)
                    (org-link-display-format (part :title "%s" 'bold)) (part :tags " %s" 'org-tag))
            "\n")
    (when-let* ((planning (concat (part :scheduled " SCHEDULED: %s" 'org-date)
                                  (part :deadline " DEADLINE: %s" 'org-date)
                                  (part :effort " Effort: %s" 'org-special-keyword)))
                ((not (string-empty-p planning))))
      (org-agent-sweep-view--line " " planning))))

(defun org-agent-sweep-view--insert-text (item rows)
  "Insert the text and the children of ITEM, in at most ROWS lines."
  (let* ((details (org-agent-sweep-item-details item))
         ;; The line about its history sums up the log.
         (body (replace-regexp-in-string "^[ \t]*:LOGBOOK:\n\\(?:.*\n\\)*?\\(?:[ \t]*:END:\\|.*\\'\\)" ""
                                         (plist-get details :body)))
         (added (plist-get (org-agent-sweep-item-change item "insert") :title))
         (lines (append (and added (list (concat "+ " added)))
                        (split-string (org-link-display-format body) "\n" t "[ \t]+")
                        (mapcar (lambda (title) (concat "* " (org-link-display-format title)))
                                (plist-get details :children)))))
    (dolist (line (seq-take lines (if (length> lines rows) (1- rows) rows)))
      (org-agent-sweep-view--line "  " line))
    (when (length> lines rows)
      (org-agent-sweep-view--line (org-agent-sweep-view--face "  … RET shows the rest" 'shadow)))))

(defun org-agent-sweep-view--insert-entry (item rows)
  "Insert ITEM, with at most ROWS lines of its text, and what has failed for it."
  (if (not (org-agent-sweep-item-details item))
      (insert (org-agent-sweep-view--face (org-agent-sweep-item-title item) 'bold) "\n")
    (org-agent-sweep-view--insert-heading (org-agent-sweep-item-heading item))
    (org-agent-sweep-view--insert-text item rows))
  (when-let* ((failure (org-agent-sweep-item-failure item)))
    (insert (org-agent-sweep-view--face (concat "Not done: " failure) 'error) "\n"))
  (when (org-agent-sweep-item-changes item)
    (org-agent-sweep-view--line
     (org-agent-sweep-view--face "Your changes go with the next key; s makes only them." 'warning)))
  (insert "\n"))

;;;; What can be done with it

(defun org-agent-sweep-view--insert-fixes (item)
  "Insert why ITEM is in the list, its history, and its fixes with their keys."
  (when-let* ((note (org-agent-sweep-item-note item)))
    (insert (org-agent-sweep-view--face (org-link-display-format (format "%s" note)) 'warning) "\n"))
  ;; The line is kept free, so that nothing moves when the history comes.
  (org-agent-sweep-view--line
   (org-agent-sweep-view--face
    (string-join (plist-get (org-agent-sweep-item-details item) :history) ", ") 'shadow))
  (seq-do-indexed
   (lambda (fix index)
     (org-agent-sweep-view--line
      " " (org-agent-sweep-view--key (1+ index)) " "
      (org-agent-sweep-view--face (format "%s" (plist-get fix :label)) 'org-agent-heading)))
   (seq-take (org-agent-sweep-item-fixes item) 5)))

(defun org-agent-sweep-view--insert-places (suggestion)
  "Insert the places of SUGGESTION, each with its key and its neighbour."
  (seq-do-indexed
   (lambda (place index)
     (org-agent-sweep-view--line
      " " (org-agent-sweep-view--key (1+ index)) " "
      (org-agent-sweep-view--face (org-agent-sweep-view--path (plist-get place :entry) 3)
                                  'org-agent-heading))
     (org-agent-sweep-view--line "     " (org-agent-sweep-view--face (plist-get place :why) 'shadow)))
   (plist-get suggestion :places))
  (unless (plist-get suggestion :places)
    (org-agent-sweep-view--line "There is no place for it yet.  p starts a project.")))

(defun org-agent-sweep-view--insert-project (item proposal)
  "Insert the new project that PROPOSAL would make for ITEM and others."
  (let* ((insert (car (org-agent-proposals-edits proposal)))
         (start (format "New project “%s” in " (org-agent-proposals-project-title proposal)))
         (own (list (org-agent-sweep-item-target item)))
         (others (seq-remove (lambda (member) (org-agent-proposals-member-p member own))
                             (org-agent-proposals-members proposal))))
    (org-agent-sweep-view--line
     " " (org-agent-sweep-view--key "p") " "
     (org-agent-sweep-view--face
      (concat start (org-agent-sweep-view--path (plist-get insert :target) (+ 3 (string-width start))))
      'org-agent-heading))
    (org-agent-sweep-view--line
     "     "
     (org-agent-sweep-view--face
      (format "with %d more: %s" (length others)
              (mapconcat (lambda (member)
                           (format "“%s”" (org-link-display-format (car (last (plist-get member :olp))))))
                         others ", "))
      'shadow))))

(defun org-agent-sweep-view--insert-hints (item)
  "Insert the dates that were found for ITEM, its own title, and its duplicate."
  (let ((suggestion (org-agent-sweep-item-details item)))
    (dolist (date (org-agent-sweep-item-found-dates item))
      (org-agent-sweep-view--line
       " " (org-agent-sweep-view--key "t") (if (org-agent-sweep-item-dates item) " [X] " " [ ] ")
       (if (equal (plist-get date :op) "deadline") "Deadline " "Schedule ")
       (org-agent-sweep-view--face
        (concat (format-time-string "%a " (org-time-string-to-time (plist-get date :date)))
                (plist-get date :date))
        'org-date)
       (org-agent-sweep-view--face
        (format " for “%s”%s" (plist-get date :words)
                (if (plist-get suggestion :guessed) ", if written today" ""))
        'shadow)))
    (when-let* ((words (plist-get suggestion :not_understood)))
      (org-agent-sweep-view--line
       (org-agent-sweep-view--face (format "Not understood as a date: “%s”" words) 'warning)))
    (when-let* ((title (plist-get suggestion :captured_as)))
      (org-agent-sweep-view--line
       (org-agent-sweep-view--face (concat "Captured as: " (org-link-display-format title)) 'shadow)))
    (when-let* ((duplicate (plist-get suggestion :duplicate)))
      (insert (org-agent-sweep-view--face duplicate 'warning) "\n"))))

(defun org-agent-sweep-view--insert-item (sweep item)
  "Insert ITEM of SWEEP, and what can be done with it."
  (let* ((target (org-agent-sweep-item-target item))
         (filing (org-agent-sweep-list-filing sweep))
         (project (and filing (org-agent-sweep-item-project item)))
         (window (get-buffer-window nil t))
         (start (concat (unless filing
                          (concat (truncate-string-to-width (org-agent-sweep-list-title sweep)
                                                            24 nil nil "…")
                                  ": "))
                        (org-agent-sweep-list-progress sweep) " in ")))
    (org-agent-sweep-view--line
     (org-agent-sweep-view--face
      (concat start (org-agent-sweep-view--path (list :file (plist-get target :file)
                                                      :olp (butlast (plist-get target :olp)))
                                                (string-width start)))
      'shadow))
    (org-agent-sweep-view--insert-entry
     item (max 3 (- (if window (window-body-height window) 20) (if filing 19 14) (if project 2 0)
                    (if (org-agent-sweep-list-guide sweep) 4 0)
                    (length (org-agent-sweep-list-context sweep)))))
    (cond ((not filing) (org-agent-sweep-view--insert-fixes item))
          ((org-agent-sweep-item-details item)
           (org-agent-sweep-view--insert-places (org-agent-sweep-item-details item))
           (when project (org-agent-sweep-view--insert-project item project))
           (org-agent-sweep-view--insert-hints item))
          ((org-agent-sweep-item-asking item) (insert "Ranking…\n"))
          (t (insert "g tries again.\n")))
    (insert "\n")
    (if filing
        (org-agent-sweep-view--insert-keys
         "." "today" ">" "day" "z" "someday" "x" "cancel" "m" "merge" "!" "same for the rest" "R" "rule")
      (org-agent-sweep-view--insert-keys
       "." "today" ">" "day" "-" "no date" "z" "someday" "x" "cancel" "w" "refile" "m" "merge")
      (org-agent-sweep-view--insert-keys
       "!" "same for the rest" "A" "fix 1 for the rest" "=" "spread the rest over the weeks"))
    (org-agent-sweep-view--insert-keys
     "c" "clarify" "r" "title" "T" "keyword" "," "priority" "e" "effort" "#" "tags" "D" "deadline")))

(defun org-agent-sweep-view--end (sweep)
  "Return the line that is shown when SWEEP has no entry left."
  (let* ((skipped (length (org-agent-sweep-list-passed sweep 'skipped)))
         (done (- (length (org-agent-sweep-list-passed sweep)) skipped)))
    (cond (org-agent-sweep-list-jobs
           (format "Making the last changes: %d to go…" (max 1 (org-agent-sweep-list-pending))))
          ((> skipped 0) (format "That was all.  You skipped %d; g starts on those." skipped))
          ((org-agent-sweep-list-more sweep) "The list has more; g reads them.")
          ((org-agent-sweep-list-notes sweep)
           (concat (and (> done 0) (format "%d were dealt with.  " done)) "g reads the list again."))
          ((> done 0) (format "That was all: %d dealt with.  b takes the last step back." done))
          ((org-agent-sweep-list-filing sweep) "Nothing waits to be filed.")
          (t (format "%s: the list is empty." (org-agent-sweep-list-title sweep))))))

(defun org-agent-sweep-view-draw ()
  "Show the first item of the current list, if the buffer is there."
  (when-let* ((buffer (get-buffer org-agent-sweep-view-buffer))
              (sweep (car org-agent-sweep-list-recent)))
    (with-current-buffer buffer
      (let ((inhibit-read-only t))
        (erase-buffer)
        (when-let* ((guide (org-agent-sweep-list-guide sweep))) (insert guide "\n"))
        (dolist (note (reverse (seq-take (org-agent-sweep-list-notes sweep) 3)))
          (insert (org-agent-sweep-view--face note 'error) "\n"))
        (when-let* ((step (car (org-agent-sweep-list-behind sweep)))
                    ((cdr (org-agent-sweep-list-step-items step)))
                    ((org-agent-sweep-list-step-pending step)))
          (insert (format "The plan for %d entries is being made…\n"
                          (length (org-agent-sweep-list-step-items step)))))
        (cond ((org-agent-sweep-list-reading sweep)
               (insert (format "%s: reading the list…\n" (org-agent-sweep-list-title sweep))))
              ((org-agent-sweep-list-ahead sweep)
               (org-agent-sweep-view--insert-item sweep (car (org-agent-sweep-list-ahead sweep))))
              (t (insert (org-agent-sweep-view--end sweep) "\n")))
        (when-let* ((next (org-agent-sweep-list-next sweep)))
          (org-agent-sweep-view--insert-keys "q" (car next) "Q" "stop for now"))
        (when-let* ((lines (org-agent-sweep-list-context sweep)))
          (insert "\n" (string-join lines "\n") "\n")))
      (goto-char (point-min))
      (set-buffer-modified-p nil))))

(provide 'org-agent-sweep-view)
;;; org-agent-sweep-view.el ends here
